package moto_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	scalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	dnstypes "github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/tests/internal/moto"
)

const (
	cluster    = "demo.example.com"
	clusterTag = "kubernetes.io/cluster/" + cluster
	threeZones = "us-east-1a,us-east-1b,us-east-1c"
	plan       = "update cluster " + cluster + " --detailed-exitcode"
	apply      = "update cluster " + cluster + " --yes"
)

func TestLifeCycle(t *testing.T) {
	a := newAccount(t)
	before := a.moto.Snapshot(a)

	a.slipway(0, fmt.Sprintf("create cluster %s --zones %s --control-plane-zones %[2]s --topology private --admin-access 192.0.2.0/24 --ssh-public-key %s", cluster, threeZones, a.sshKey()))
	a.readOnly(2, plan)
	a.slipway(0, apply)
	a.checkNetwork()
	a.checkGroups()
	a.checkTemplates()
	a.checkRoles()
	a.checkEtcdVolumes()
	a.checkAPI()
	a.checkOpenPorts("192.0.2.0/24")

	_, calls := a.readOnly(0, plan)
	if a.Logf("an empty plan made %d calls", calls); calls > 60 {
		a.Errorf("an empty plan made %d calls, want at most 60", calls)
	}

	a.slipway(0, "edit instancegroup nodes-us-east-1a --name "+cluster+" --set spec.maxSize=5")
	same(a, "changes", a.changes(), []string{"update nodes-us-east-1a." + cluster})
	a.slipway(0, apply)
	same(a, "maximum size", *a.group("nodes-us-east-1a." + cluster).MaxSize, 5)

	a.slipway(0, "edit instancegroup nodes-us-east-1a --name "+cluster+" --set spec.machineType=m5.large")
	a.slipway(0, apply)
	same(a, "machine type", a.template(a.group("nodes-us-east-1a."+cluster)).InstanceType, "m5.large")

	a.slipway(0, "edit cluster "+cluster+" --unset spec.kubernetesApiAccess --set spec.kubernetesApiAccess=198.51.100.0/24")
	a.slipway(0, apply)
	a.checkOpenPorts("198.51.100.0/24")
	a.readOnly(0, plan)

	dump, _ := a.readOnly(0, "toolbox dump "+cluster+" -o json")
	for _, instance := range a.moto.Instances(a) {
		if !strings.Contains(dump, *instance.InstanceId) || !strings.Contains(dump, *instance.PrivateIpAddress) {
			a.Errorf("the dump lacks %s or its address", *instance.InstanceId)
		}
	}

	a.readOnly(0, "delete cluster "+cluster)
	a.slipway(0, "delete cluster "+cluster+" --yes")
	same(a, "the account after delete", a.moto.Snapshot(a), before)
}

func (a account) sshKey() (path string) {
	key, err := ssh.NewPublicKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public())
	if err != nil {
		a.Fatal(err)
	}
	path = filepath.Join(a.program.Dir, "key.pub")
	if err := os.WriteFile(path, ssh.MarshalAuthorizedKey(key), 0o600); err != nil {
		a.Fatal(err)
	}
	return path
}

func (a account) changes() []string {
	type change struct{ Action, Name string }
	var parsed struct{ Changes []change }
	stdout, _ := a.readOnly(2, plan+" -o json")
	if err := json.Unmarshal([]byte(stdout), &parsed); err != nil {
		a.Fatal(err)
	}
	return sorted(parsed.Changes, func(c change) string { return c.Action + " " + c.Name })
}

func tag(tags []types.Tag, key string) string {
	if i := slices.IndexFunc(tags, func(t types.Tag) bool { return *t.Key == key }); i >= 0 {
		return *tags[i].Value
	}
	return ""
}

func filter(name string, values ...string) []types.Filter {
	return []types.Filter{{Name: &name, Values: values}}
}

func only[T any](a account, what string, items []T) T {
	a.Helper()
	if len(items) != 1 {
		a.Fatalf("found %d of %s, want one", len(items), what)
	}
	return items[0]
}

func (a account) subnet(id string) types.Subnet {
	return only(a, id, moto.Must(a, a.ec2.DescribeSubnets, &ec2.DescribeSubnetsInput{SubnetIds: []string{id}}).Subnets)
}

// wayOut follows a subnet's default route, and names what it passes.
func (a account) wayOut(subnet types.Subnet) string {
	tables := moto.Must(a, a.ec2.DescribeRouteTables, &ec2.DescribeRouteTablesInput{Filters: filter("association.subnet-id", *subnet.SubnetId)}).RouteTables
	routes := only(a, "route tables", tables).Routes
	route := only(a, "default routes", slices.DeleteFunc(routes, func(r types.Route) bool { return aws.ToString(r.DestinationCidrBlock) != "0.0.0.0/0" }))
	here := tag(subnet.Tags, "SubnetType") + " " + *subnet.AvailabilityZone + " > "
	if route.NatGatewayId != nil {
		nat := only(a, "NAT gateways", moto.Must(a, a.ec2.DescribeNatGateways, &ec2.DescribeNatGatewaysInput{NatGatewayIds: []string{*route.NatGatewayId}}).NatGateways)
		return here + "NAT in " + a.wayOut(a.subnet(*nat.SubnetId))
	}
	gateway := only(a, "gateways", moto.Must(a, a.ec2.DescribeInternetGateways, &ec2.DescribeInternetGatewaysInput{Filters: filter("attachment.vpc-id", *subnet.VpcId)}).InternetGateways)
	same(a, "default route", route.GatewayId, gateway.InternetGatewayId)
	return here + "internet"
}

func (a account) checkNetwork() {
	vpc := only(a, "VPCs", moto.Must(a, a.ec2.DescribeVpcs, &ec2.DescribeVpcsInput{Filters: filter("tag:"+clusterTag, "owned")}).Vpcs)
	hostnames := moto.Must(a, a.ec2.DescribeVpcAttribute, &ec2.DescribeVpcAttributeInput{VpcId: vpc.VpcId, Attribute: "enableDnsHostnames"})
	same(a, "DNS host names", *hostnames.EnableDnsHostnames.Value, true)
	same(a, "routes", sorted(moto.Must(a, a.ec2.DescribeSubnets, &ec2.DescribeSubnetsInput{Filters: filter("vpc-id", *vpc.VpcId)}).Subnets, a.wayOut), []string{
		"Private us-east-1a > NAT in Utility us-east-1a > internet",
		"Private us-east-1b > NAT in Utility us-east-1b > internet",
		"Private us-east-1c > NAT in Utility us-east-1c > internet",
		"Utility us-east-1a > internet", "Utility us-east-1b > internet", "Utility us-east-1c > internet",
	})
}

func (a account) groups() []scalingtypes.AutoScalingGroup {
	return moto.Must(a, a.autoscaling.DescribeAutoScalingGroups, nil).AutoScalingGroups
}

func (a account) group(name string) scalingtypes.AutoScalingGroup {
	return only(a, name, slices.DeleteFunc(a.groups(), func(g scalingtypes.AutoScalingGroup) bool { return *g.AutoScalingGroupName != name }))
}

// template is what the group's next instance would be launched from.
func (a account) template(g scalingtypes.AutoScalingGroup) *types.ResponseLaunchTemplateData {
	in := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: g.LaunchTemplate.LaunchTemplateId, Versions: []string{*g.LaunchTemplate.Version}}
	return only(a, "template versions", moto.Must(a, a.ec2.DescribeLaunchTemplateVersions, in).LaunchTemplateVersions).LaunchTemplateData
}

func (a account) checkGroups() {
	same(a, "groups", sorted(a.groups(), func(g scalingtypes.AutoScalingGroup) string {
		subnet, profile := a.subnet(*g.VPCZoneIdentifier), a.template(g).IamInstanceProfile
		return fmt.Sprintf("%s: %d in %s %s as %s", *g.AutoScalingGroupName, len(g.Instances), tag(subnet.Tags, "SubnetType"), *subnet.AvailabilityZone,
			path.Base(aws.ToString(profile.Name)+aws.ToString(profile.Arn)))
	}), []string{
		"control-plane-us-east-1a.masters.demo.example.com: 1 in Private us-east-1a as masters.demo.example.com",
		"control-plane-us-east-1b.masters.demo.example.com: 1 in Private us-east-1b as masters.demo.example.com",
		"control-plane-us-east-1c.masters.demo.example.com: 1 in Private us-east-1c as masters.demo.example.com",
		"nodes-us-east-1a.demo.example.com: 1 in Private us-east-1a as nodes.demo.example.com",
		"nodes-us-east-1b.demo.example.com: 1 in Private us-east-1b as nodes.demo.example.com",
		"nodes-us-east-1c.demo.example.com: 1 in Private us-east-1c as nodes.demo.example.com",
	})
}

func (a account) checkTemplates() {
	nodeup, err := os.ReadFile(filepath.Join(filepath.Dir(a.program.Path), "nodeup"))
	if err != nil {
		a.Fatal(err)
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(nodeup))
	objects := moto.Must(a, a.s3.ListObjectsV2, &s3.ListObjectsV2Input{Bucket: new(moto.Bucket)}).Contents
	stored := only(a, "stored nodeups", slices.DeleteFunc(objects, func(o s3types.Object) bool { return path.Base(*o.Key) != digest }))
	same(a, "nodeup's size", *stored.Size, int64(len(nodeup)))
	key := only(a, "key pairs", moto.Must(a, a.ec2.DescribeKeyPairs, nil).KeyPairs)

	for _, g := range a.groups() {
		data := a.template(g)
		root := data.BlockDeviceMappings[0]
		script, _ := base64.StdEncoding.DecodeString(*data.UserData)
		same(a, *g.AutoScalingGroupName,
			fmt.Sprintf("tokens %s, %s %s encrypted %t, key %s, checks nodeup %t",
				data.MetadataOptions.HttpTokens, *root.DeviceName, root.Ebs.VolumeType, *root.Ebs.Encrypted, *data.KeyName, strings.Contains(string(script), digest)),
			"tokens required, /dev/sda1 gp3 encrypted true, key "+*key.KeyName+", checks nodeup true")
	}
}

func (a account) checkRoles() {
	same(a, "profiles", sorted(moto.Must(a, a.iam.ListInstanceProfiles, nil).InstanceProfiles, func(p iamtypes.InstanceProfile) string {
		role := only(a, "roles", p.Roles).RoleName
		var policies string
		for _, name := range moto.Must(a, a.iam.ListRolePolicies, &iam.ListRolePoliciesInput{RoleName: role}).PolicyNames {
			text, _ := url.PathUnescape(*moto.Must(a, a.iam.GetRolePolicy, &iam.GetRolePolicyInput{RoleName: role, PolicyName: &name}).PolicyDocument)
			policies += text
		}
		return fmt.Sprintf("%s: reads the store %t, attaches volumes %t", *role, strings.Contains(policies, "s3:GetObject"), strings.Contains(policies, "ec2:AttachVolume"))
	}), []string{
		"masters.demo.example.com: reads the store true, attaches volumes true",
		"nodes.demo.example.com: reads the store true, attaches volumes false",
	})
}

func (a account) checkEtcdVolumes() {
	for _, etcd := range []string{"main", "events"} {
		key := "k8s.io/etcd/" + etcd
		same(a, key, sorted(moto.Must(a, a.ec2.DescribeVolumes, &ec2.DescribeVolumesInput{Filters: filter("tag-key", key)}).Volumes, func(v types.Volume) string {
			return fmt.Sprintf("%s %s encrypted %t", tag(v.Tags, key), *v.AvailabilityZone, *v.Encrypted)
		}), []string{"a/a,b,c us-east-1a encrypted true", "b/a,b,c us-east-1b encrypted true", "c/a,b,c us-east-1c encrypted true"})
	}
}

// checkAPI follows each DNS name through its load balancer to the instances behind it.
func (a account) checkAPI() {
	var controlPlane []string
	for _, instance := range a.moto.Instances(a) {
		if tag(instance.Tags, "k8s.io/role/control-plane") != "" {
			controlPlane = append(controlPlane, *instance.InstanceId)
		}
	}
	slices.Sort(controlPlane)
	same(a, "control-plane instances", len(controlPlane), 3)

	balancers := moto.Must(a, a.elb.DescribeLoadBalancers, nil).LoadBalancers
	describe := func(b elbtypes.LoadBalancer) string {
		ports := sorted(moto.Must(a, a.elb.DescribeListeners, &elb.DescribeListenersInput{LoadBalancerArn: b.LoadBalancerArn}).Listeners, func(l elbtypes.Listener) string {
			targets := moto.Must(a, a.elb.DescribeTargetHealth, &elb.DescribeTargetHealthInput{TargetGroupArn: l.DefaultActions[0].TargetGroupArn}).TargetHealthDescriptions
			same(a, "targets", sorted(targets, func(t elbtypes.TargetHealthDescription) string { return *t.Target.Id }), controlPlane)
			return fmt.Sprint(*l.Port)
		})
		return fmt.Sprintf("%s %s in %d zones %v", b.Scheme, b.Type, len(b.AvailabilityZones), ports)
	}
	const public = "internet-facing network in 3 zones [443]"
	same(a, "load balancers", sorted(balancers, describe), []string{"internal network in 3 zones [3988 443]", public})

	zone := only(a, "zones", moto.Must(a, a.route53.ListHostedZones, nil).HostedZones)
	records := moto.Must(a, a.route53.ListResourceRecordSets, &route53.ListResourceRecordSetsInput{HostedZoneId: zone.Id}).ResourceRecordSets
	alias := only(a, "API records", slices.DeleteFunc(records, func(r dnstypes.ResourceRecordSet) bool { return *r.Name != "api."+cluster+"." || r.Type != "A" })).AliasTarget
	target := only(a, "the record's load balancers", slices.DeleteFunc(balancers, func(b elbtypes.LoadBalancer) bool {
		return !strings.EqualFold(*b.DNSName, strings.TrimSuffix(*alias.DNSName, ".")) || *b.CanonicalHostedZoneId != *alias.HostedZoneId
	}))
	same(a, "the record's load balancer", describe(target), public)
}

// checkOpenPorts lists what TCP admits from outside the VPC, apart from SSH.
func (a account) checkOpenPorts(admins string) {
	var open []string
	for _, g := range moto.Must(a, a.ec2.DescribeSecurityGroups, &ec2.DescribeSecurityGroupsInput{Filters: filter("tag:"+clusterTag, "owned")}).SecurityGroups {
		vpc := only(a, "VPCs", moto.Must(a, a.ec2.DescribeVpcs, &ec2.DescribeVpcsInput{VpcIds: []string{*g.VpcId}}).Vpcs)
		for _, rule := range g.IpPermissions {
			for _, from := range rule.IpRanges {
				if port := aws.ToInt32(rule.FromPort); *from.CidrIp != *vpc.CidrBlock && *rule.IpProtocol != "icmp" && port != 22 {
					open = append(open, fmt.Sprintf("%s %s %d %s", *g.GroupName, *rule.IpProtocol, port, *from.CidrIp))
				}
			}
		}
	}
	slices.Sort(open)
	same(a, "open ports", open, []string{"api-elb." + cluster + " tcp 443 " + admins, "api-internal-elb." + cluster + " tcp 443 " + admins})
}
