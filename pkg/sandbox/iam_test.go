package sandbox_test

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/slipway-k8s/slipway/pkg/sandbox"
)

const allowAll = `{"Effect": "Allow", "Action": "*", "Resource": "*"}`

func trusting(principal string) *string {
	return new(policyOf(`{"Effect": "Allow", "Action": ["sts:AssumeRole"], "Principal": {` + principal + `}}`))
}

var trustEC2 = trusting(`"Service": "ec2.amazonaws.com"`)

// addProfile makes a profile, and a role of the same name with the given policy statements.
func (a account) addProfile(name, statements string) {
	a.Helper()
	accepted(a, a.iam.CreateRole, iam.CreateRoleInput{RoleName: &name, Path: new("/k8s/"), AssumeRolePolicyDocument: trustEC2})
	accepted(a, a.iam.PutRolePolicy, iam.PutRolePolicyInput{RoleName: &name, PolicyName: &name, PolicyDocument: new(policyOf(statements))})
	accepted(a, a.iam.CreateInstanceProfile, iam.CreateInstanceProfileInput{InstanceProfileName: &name})
	accepted(a, a.iam.AddRoleToInstanceProfile, iam.AddRoleToInstanceProfileInput{InstanceProfileName: &name, RoleName: &name})
}

func TestIAMDeletesInOrderAndLeavesNothing(t *testing.T) {
	asAdministrator(t, func(a account) {
		before, name := a.sb.Inventory(), new("nodes")
		a.addProfile(*name, allowAll)
		managed := accepted(a, a.iam.CreatePolicy, iam.CreatePolicyInput{PolicyName: name, PolicyDocument: new(policyOf(allowAll))}).Policy.Arn
		accepted(a, a.iam.AttachRolePolicy, iam.AttachRolePolicyInput{RoleName: name, PolicyArn: managed})
		same(a, accepted(a, a.iam.ListAttachedRolePolicies, iam.ListAttachedRolePoliciesInput{RoleName: name}).AttachedPolicies[0].PolicyArn, managed)
		refused(a, "LimitExceeded", a.iam.AddRoleToInstanceProfile, iam.AddRoleToInstanceProfileInput{InstanceProfileName: name, RoleName: name})

		role, profile := iam.DeleteRoleInput{RoleName: name}, iam.DeleteInstanceProfileInput{InstanceProfileName: name}
		refused(a, "DeleteConflict", a.iam.DeleteInstanceProfile, profile)
		refused(a, "DeleteConflict", a.iam.DeletePolicy, iam.DeletePolicyInput{PolicyArn: managed})
		refused(a, "DeleteConflict", a.iam.DeleteRole, role)
		accepted(a, a.iam.RemoveRoleFromInstanceProfile, iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: name, RoleName: name})
		refused(a, "DeleteConflict", a.iam.DeleteRole, role)
		accepted(a, a.iam.DeleteRolePolicy, iam.DeleteRolePolicyInput{RoleName: name, PolicyName: name})
		refused(a, "DeleteConflict", a.iam.DeleteRole, role)
		accepted(a, a.iam.DetachRolePolicy, iam.DetachRolePolicyInput{RoleName: name, PolicyArn: managed})
		accepted(a, a.iam.DeleteRole, role)
		accepted(a, a.iam.DeleteInstanceProfile, profile)
		accepted(a, a.iam.DeletePolicy, iam.DeletePolicyInput{PolicyArn: managed})
		refused(a, "NoSuchEntity", a.iam.DeleteRole, role)
		same(a, a.sb.Inventory(), before)
	})
}

func TestIAMRolesLagAndPage(t *testing.T) {
	asAdministrator(t, func(a account) {
		a.sb.Configure(func(s *sandbox.Settings) { s.Lag = 2 * time.Second })
		create := func(path, name string) iam.CreateRoleInput {
			return iam.CreateRoleInput{RoleName: &name, Path: &path, AssumeRolePolicyDocument: trustEC2, Tags: []types.Tag{{Key: new("k"), Value: new("v")}}}
		}
		for _, in := range []iam.CreateRoleInput{create("/ours/", "b"), create("/ours/", "a"), create("/", "other")} {
			accepted(a, a.iam.CreateRole, in)
		}
		list := iam.ListRolesInput{PathPrefix: new("/ours/"), MaxItems: new(int32(1))}
		refused(a, "NoSuchEntity", a.iam.GetRole, iam.GetRoleInput{RoleName: new("a")})
		refused(a, "EntityAlreadyExists", a.iam.CreateRole, create("/", "A"))
		same(a, len(accepted(a, a.iam.ListRoles, list).Roles), 0)

		time.Sleep(2 * time.Second)
		first := accepted(a, a.iam.ListRoles, list)
		list.Marker = first.Marker
		second := accepted(a, a.iam.ListRoles, list)
		same(a, *first.Roles[0].Arn+" "+*second.Roles[0].RoleName, "arn:aws:iam::123456789012:role/ours/a b")
		same(a, []bool{first.IsTruncated, second.IsTruncated, first.Roles[0].Tags == nil}, []bool{true, false, true})
		role := accepted(a, a.iam.GetRole, iam.GetRoleInput{RoleName: new("a")}).Role
		same(a, len(role.Tags), 1)
		same(a, *role.AssumeRolePolicyDocument, url.QueryEscape(
			`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"Service":"ec2.amazonaws.com"}}]}`))
	})
}

func TestIAMLimits(t *testing.T) {
	asAdministrator(t, func(a account) {
		name := new("nodes")
		refused(a, "ValidationError", a.iam.CreateRole, iam.CreateRoleInput{RoleName: new(strings.Repeat("n", 65)), AssumeRolePolicyDocument: trustEC2})
		refused(a, "MalformedPolicyDocument", a.iam.CreateRole, iam.CreateRoleInput{RoleName: name, AssumeRolePolicyDocument: trusting(`"AWS": "arn:aws:iam::123456789012:role/absent"`)})
		refused(a, "NoSuchEntity", a.iam.CreateRole, iam.CreateRoleInput{RoleName: name, AssumeRolePolicyDocument: trustEC2, PermissionsBoundary: new("arn:aws:iam::123456789012:policy/absent")})
		a.addProfile(*name, allowAll)
		refused(a, "ValidationError", a.iam.TagRole, iam.TagRoleInput{RoleName: name, Tags: []types.Tag{{Key: new("k"), Value: new("a,b")}}})

		large := func(policyName string) iam.PutRolePolicyInput {
			statement := `{"Effect": "Allow", "Action": "*", "Resource": "arn:aws:s3:::` + strings.Repeat("b", 6000) + `"}` + strings.Repeat(" ", 9000)
			return iam.PutRolePolicyInput{RoleName: name, PolicyName: &policyName, PolicyDocument: new(policyOf(statement))}
		}
		accepted(a, a.iam.PutRolePolicy, large("one"))
		accepted(a, a.iam.PutRolePolicy, large("one"))
		refused(a, "LimitExceeded", a.iam.PutRolePolicy, large("two"))
		same(a, accepted(a, a.iam.ListRolePolicies, iam.ListRolePoliciesInput{RoleName: name}).PolicyNames, []string{"nodes", "one"})
	})
}

func TestOIDCProvider(t *testing.T) {
	asAdministrator(t, func(a account) {
		create := iam.CreateOpenIDConnectProviderInput{Url: new("https://issuer.example.com/cluster"), ClientIDList: []string{"sts.amazonaws.com"}}
		arn := accepted(a, a.iam.CreateOpenIDConnectProvider, create).OpenIDConnectProviderArn
		same(a, *arn, "arn:aws:iam::123456789012:oidc-provider/issuer.example.com/cluster")
		refused(a, "EntityAlreadyExists", a.iam.CreateOpenIDConnectProvider, create)
		accepted(a, a.iam.AddClientIDToOpenIDConnectProvider, iam.AddClientIDToOpenIDConnectProviderInput{OpenIDConnectProviderArn: arn, ClientID: new("other")})
		got := accepted(a, a.iam.GetOpenIDConnectProvider, iam.GetOpenIDConnectProviderInput{OpenIDConnectProviderArn: arn})
		same(a, append(got.ClientIDList, *got.Url), []string{"sts.amazonaws.com", "other", "issuer.example.com/cluster"})
		accepted(a, a.iam.DeleteOpenIDConnectProvider, iam.DeleteOpenIDConnectProviderInput{OpenIDConnectProviderArn: arn})
		same(a, len(accepted(a, a.iam.ListOpenIDConnectProviders, iam.ListOpenIDConnectProvidersInput{}).OpenIDConnectProviderList), 0)
	})
}

func TestUserAssumesARoleWithinItsBoundary(t *testing.T) {
	asAdministrator(t, func(a account) {
		name := new("ci")
		accepted(a, a.iam.CreateUser, iam.CreateUserInput{UserName: name})
		key := accepted(a, a.iam.CreateAccessKey, iam.CreateAccessKeyInput{UserName: name}).AccessKey
		user := a.withCredentials(credentials.NewStaticCredentialsProvider(*key.AccessKeyId, *key.SecretAccessKey, ""))
		same(a, *accepted(a, user.sts.GetCallerIdentity, sts.GetCallerIdentityInput{}).Arn, "arn:aws:iam::123456789012:user/ci")

		listOnly := new(policyOf(`{"Effect": "Allow", "Action": "iam:List*", "Resource": "*"}`))
		boundary := accepted(a, a.iam.CreatePolicy, iam.CreatePolicyInput{PolicyName: name, PolicyDocument: listOnly}).Policy.Arn
		role := accepted(a, a.iam.CreateRole, iam.CreateRoleInput{RoleName: name, PermissionsBoundary: boundary, AssumeRolePolicyDocument: trusting(`"AWS": "123456789012"`)}).Role
		accepted(a, a.iam.AttachRolePolicy, iam.AttachRolePolicyInput{RoleName: name, PolicyArn: new("arn:aws:iam::aws:policy/AdministratorAccess")})
		refused(a, "AccessDenied", user.sts.AssumeRole, sts.AssumeRoleInput{RoleArn: role.Arn, RoleSessionName: name})
		accepted(a, a.iam.PutUserPolicy, iam.PutUserPolicyInput{UserName: name, PolicyName: name, PolicyDocument: new(policyOf(allowAll))})

		session := a.withCredentials(stscreds.NewAssumeRoleProvider(user.sts, *role.Arn))
		accepted(a, session.iam.ListRoles, iam.ListRolesInput{})
		refused(a, "AccessDenied", session.iam.GetRole, iam.GetRoleInput{RoleName: name})
		accepted(a, a.iam.DeleteAccessKey, iam.DeleteAccessKeyInput{UserName: name, AccessKeyId: key.AccessKeyId})
		refused(a, "InvalidClientTokenId", user.sts.GetCallerIdentity, sts.GetCallerIdentityInput{})
	})
}

func TestPresignedIdentityIsBoundToItsHeaders(t *testing.T) {
	asAdministrator(t, func(a account) {
		presigned := accepted(a, sts.NewPresignClient(a.sts, func(o *sts.PresignOptions) {
			o.ClientOptions = append(o.ClientOptions, sts.WithAPIOptions(smithyhttp.SetHeaderValue("Proof", "right")))
		}).PresignGetCallerIdentity, sts.GetCallerIdentityInput{})
		expect := func(proof, want string) {
			a.Helper()
			request, _ := http.NewRequest(http.MethodGet, presigned.URL, nil)
			request.Header.Set("Proof", proof)
			response, err := a.config.HTTPClient.Do(request)
			if err != nil {
				a.Fatal(err)
			}
			defer response.Body.Close()
			if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), want) {
				a.Errorf("reply %s, want %s", body, want)
			}
		}
		expect("right", "user/sandbox</Arn>")
		expect("wrong", "SignatureDoesNotMatch")
		time.Sleep(16 * time.Minute)
		expect("right", "Signature expired")
	})
}
