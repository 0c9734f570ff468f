package sandbox_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	scalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

const ubuntuParameter = "/aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id"

func ownedBy(owner string, kind types.ResourceType) []types.TagSpecification {
	return []types.TagSpecification{{ResourceType: kind, Tags: []types.Tag{{Key: new("owner"), Value: &owner}}}}
}

// addTemplate makes a subnet, and the launch template "nodes" with the profile "nodes".
func (a account) addTemplate(statements string) *types.Subnet {
	a.Helper()
	a.addProfile("nodes", statements)
	accepted(a, a.ec2.CreateLaunchTemplate, ec2.CreateLaunchTemplateInput{LaunchTemplateName: new("nodes"), LaunchTemplateData: &types.RequestLaunchTemplateData{
		ImageId: new("resolve:ssm:" + ubuntuParameter), InstanceType: "t3.medium", UserData: new(base64.StdEncoding.EncodeToString([]byte("#!/bin/sh"))),
		IamInstanceProfile: &types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: new("nodes")},
		TagSpecifications:  []types.LaunchTemplateTagSpecificationRequest{{ResourceType: "instance", Tags: ownedBy("us", "")[0].Tags}},
	}})
	vpc := accepted(a, a.ec2.CreateVpc, ec2.CreateVpcInput{CidrBlock: new("10.0.0.0/16")}).Vpc
	time.Sleep(time.Second)
	return accepted(a, a.ec2.CreateSubnet, ec2.CreateSubnetInput{VpcId: vpc.VpcId, CidrBlock: new("10.0.0.0/24"), AvailabilityZone: new("us-east-1a")}).Subnet
}

// handlerClient stands in for the link-local network.
type handlerClient struct{ http.Handler }

func (h handlerClient) Do(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	h.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

func TestAnInstanceLearnsWhoItIs(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "false")
	asAdministrator(t, func(a account) {
		subnet := a.addTemplate(`{"Effect": "Allow", "Action": "ec2:DescribeInstances", "Resource": "*"}`)
		instance := accepted(a, a.ec2.RunInstances, ec2.RunInstancesInput{
			MinCount: new(int32(1)), MaxCount: new(int32(1)), SubnetId: subnet.SubnetId, LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateName: new("nodes")},
		}).Instances[0]
		handler := a.sb.AWSMetadata(*instance.InstanceId)
		withoutToken := httptest.NewRecorder()
		handler.ServeHTTP(withoutToken, httptest.NewRequest(http.MethodGet, "/latest/meta-data/instance-id", nil))
		same(a, withoutToken.Code, http.StatusUnauthorized)

		client := imds.New(imds.Options{HTTPClient: handlerClient{handler}, Endpoint: "http://metadata.invalid"})
		document := accepted(a, client.GetInstanceIdentityDocument, imds.GetInstanceIdentityDocumentInput{})
		image := accepted(a, a.ssm.GetParameter, ssm.GetParameterInput{Name: new(ubuntuParameter)}).Parameter.Value
		same(a, []string{document.InstanceID, document.AvailabilityZone, document.PrivateIP, document.ImageID}, []string{*instance.InstanceId, "us-east-1a", *instance.PrivateIpAddress, *image})
		text := func(r io.Reader) string {
			content, _ := io.ReadAll(r)
			return string(content)
		}
		same(a, text(accepted(a, client.GetUserData, imds.GetUserDataInput{}).Content), "#!/bin/sh")
		mac := text(accepted(a, client.GetMetadata, imds.GetMetadataInput{Path: "network/interfaces/macs/"}).Content)
		same(a, text(accepted(a, client.GetMetadata, imds.GetMetadataInput{Path: "network/interfaces/macs/" + mac + "vpc-id"}).Content), *subnet.VpcId)

		role := ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = client })
		host := a.withCredentials(role)
		same(a, *accepted(a, host.sts.GetCallerIdentity, sts.GetCallerIdentityInput{}).Arn, "arn:aws:sts::123456789012:assumed-role/nodes/"+*instance.InstanceId)
		accepted(a, host.ec2.DescribeInstances, ec2.DescribeInstancesInput{})
		refused(a, "UnauthorizedOperation", host.ec2.DescribeVpcs, ec2.DescribeVpcsInput{})

		old, err := role.Retrieve(a.Context())
		if err != nil {
			a.Fatal(err)
		}
		time.Sleep(7 * time.Hour)
		refused(a, "ExpiredToken", a.withCredentials(credentials.StaticCredentialsProvider{Value: old}).sts.GetCallerIdentity, sts.GetCallerIdentityInput{})
		accepted(a, host.sts.GetCallerIdentity, sts.GetCallerIdentityInput{})
	})
}

func TestParameters(t *testing.T) {
	asAdministrator(t, func(a account) {
		accepted(a, a.ssm.PutParameter, ssm.PutParameterInput{Name: new("/images/node"), Value: new("ami-1"), Type: "String"})
		out := accepted(a, a.ssm.GetParameters, ssm.GetParametersInput{Names: []string{"/images/node", "/aws/service/debian/release/13/latest/arm64", "/absent"}})
		same(a, out.InvalidParameters, []string{"/absent"})
		same(a, *out.Parameters[0].Value, "ami-1")
		same(a, accepted(a, a.ec2.DescribeImages, ec2.DescribeImagesInput{ImageIds: []string{*out.Parameters[1].Value}}).Images[0].Architecture, "arm64")
		refused(a, "ParameterNotFound", a.in("eu-west-1").ssm.GetParameter, ssm.GetParameterInput{Name: new("/images/node")})
	})
}

func TestTagConditions(t *testing.T) {
	asAdministrator(t, func(a account) {
		const (
			create = `{"Effect": "Allow", "Action": ["ec2:CreateVpc", "ec2:CreateSubnet"], "Resource": "*", "Condition": {"StringEquals": {"aws:RequestTag/owner": "us"}}}`
			tag    = `,{"Effect": "Allow", "Action": "ec2:CreateTags", "Resource": "*", "Condition": {"StringEquals": {"ec2:CreateAction": ["CreateVpc", "CreateSubnet"]}}}`
			use    = `,{"Effect": "Allow", "Action": ["ec2:CreateSubnet", "ec2:DeleteSubnet", "ec2:DeleteVpc"], "Resource": "*", "Condition": {"StringEquals": {"aws:ResourceTag/owner": "us"}}}`
		)
		vpc := func(owner string) ec2.CreateVpcInput {
			return ec2.CreateVpcInput{CidrBlock: new("10.0.0.0/16"), TagSpecifications: ownedBy(owner, "vpc")}
		}
		refused(a, "UnauthorizedOperation", a.allowed(create).ec2.CreateVpc, vpc("us"))
		us := a.allowed(create + tag + use)
		refused(a, "UnauthorizedOperation", us.ec2.CreateVpc, vpc("them"))
		ours, theirs := accepted(a, us.ec2.CreateVpc, vpc("us")).Vpc.VpcId, accepted(a, a.ec2.CreateVpc, vpc("them")).Vpc.VpcId
		time.Sleep(time.Second)

		refused(a, "UnauthorizedOperation", us.ec2.CreateTags, ec2.CreateTagsInput{Resources: []string{*theirs}, Tags: ownedBy("us", "")[0].Tags})
		refused(a, "UnauthorizedOperation", us.ec2.DeleteVpc, ec2.DeleteVpcInput{VpcId: theirs})
		subnet := ec2.CreateSubnetInput{VpcId: theirs, CidrBlock: new("10.0.0.0/24"), AvailabilityZone: new("us-east-1a"), TagSpecifications: ownedBy("us", "subnet")}
		refused(a, "UnauthorizedOperation", us.ec2.CreateSubnet, subnet)
		subnet.VpcId = ours
		accepted(a, us.ec2.DeleteSubnet, ec2.DeleteSubnetInput{SubnetId: accepted(a, us.ec2.CreateSubnet, subnet).Subnet.SubnetId})
		accepted(a, us.ec2.DeleteVpc, ec2.DeleteVpcInput{VpcId: ours})
	})
}

func TestSidePermissions(t *testing.T) {
	asAdministrator(t, func(a account) {
		subnet := a.addTemplate(allowAll)
		without := func(action string) account {
			return a.allowed(allowAll + `, {"Effect": "Deny", "Action": "` + action + `", "Resource": "*"}`)
		}
		group := autoscaling.CreateAutoScalingGroupInput{
			AutoScalingGroupName: new("nodes"), MinSize: new(int32(0)), MaxSize: new(int32(1)), VPCZoneIdentifier: subnet.SubnetId,
			LaunchTemplate: &scalingtypes.LaunchTemplateSpecification{LaunchTemplateName: new("nodes")}, Tags: []scalingtypes.Tag{{Key: new("owner"), Value: new("us"), PropagateAtLaunch: new(true)}},
		}
		for _, action := range []string{"autoscaling:CreateAutoScalingGroup", "ec2:RunInstances", "ec2:CreateTags", "iam:PassRole", "iam:CreateServiceLinkedRole"} {
			if message := refused(a, "AccessDenied", without(action).autoscaling.CreateAutoScalingGroup, group); !strings.Contains(message, action) {
				a.Errorf("%q does not name %s", message, action)
			}
		}
		accepted(a, a.allowed(`{"Effect": "Allow", "Action": ["autoscaling:*", "ec2:*", "iam:CreateServiceLinkedRole"], "Resource": "*"},
			{"Effect": "Allow", "Action": "iam:PassRole", "Resource": "arn:aws:iam::*:role/k8s/*", "Condition": {"StringEquals": {"iam:PassedToService": "ec2.amazonaws.com"}}}`,
		).autoscaling.CreateAutoScalingGroup, group)

		resize := autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: new("nodes"), MaxSize: new(int32(2))}
		const ofOwner = `{"Effect": "Allow", "Action": "autoscaling:*", "Resource": "arn:aws:autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/nodes", "Condition": {"StringEquals": {"aws:ResourceTag/owner": `
		refused(a, "AccessDenied", a.allowed(ofOwner+`"them"}}}`).autoscaling.UpdateAutoScalingGroup, resize)
		accepted(a, a.allowed(ofOwner+`"us"}}}`).autoscaling.UpdateAutoScalingGroup, resize)

		targets := elb.CreateTargetGroupInput{Name: new("api"), Port: new(int32(443)), Protocol: "TCP", VpcId: subnet.VpcId, Tags: []elbtypes.Tag{{Key: new("owner"), Value: new("us")}}}
		refused(a, "AccessDenied", without("elasticloadbalancing:AddTags").elb.CreateTargetGroup, targets)
		arn := accepted(a, a.allowed(allowAll).elb.CreateTargetGroup, targets).TargetGroups[0].TargetGroupArn
		refused(a, "AccessDenied", without("elasticloadbalancing:Delete*").elb.DeleteTargetGroup, elb.DeleteTargetGroupInput{TargetGroupArn: arn})
	})
}
