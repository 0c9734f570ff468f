package moto

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Snapshot holds, for each kind, the JSON of every field of every resource, sorted.
type Snapshot map[string][]string

// Must makes a call that has to succeed.
func Must[In, Out, Options any](t testing.TB, operation func(context.Context, *In, ...func(*Options)) (*Out, error), in *In) *Out {
	t.Helper()
	out, err := operation(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func add[T any](s Snapshot, kind string, items ...T) {
	for _, item := range items {
		data, _ := json.Marshal(item) // the SDK's types are plain data
		s[kind] = append(s[kind], string(data))
	}
	slices.Sort(s[kind])
}

// Snapshot lists the whole account, with no filter. Each listing fits in one of moto's pages.
func (s *Server) Snapshot(t testing.TB) Snapshot {
	t.Helper()
	all := Snapshot{}
	s.addEC2(t, all)
	s.addBalancing(t, all)
	s.addIAM(t, all)
	add(all, "group", Must(t, autoscaling.NewFromConfig(s.Config()).DescribeAutoScalingGroups, nil).AutoScalingGroups...)
	add(all, "bucket", Must(t, s.S3().ListBuckets, nil).Buckets...)
	add(all, "object", Must(t, s.S3().ListObjectsV2, &s3.ListObjectsV2Input{Bucket: new(Bucket)}).Contents...)
	dns := route53.NewFromConfig(s.Config())
	for _, zone := range Must(t, dns.ListHostedZones, nil).HostedZones {
		add(all, "zone", Must(t, dns.GetHostedZone, &route53.GetHostedZoneInput{Id: zone.Id}))
		add(all, "record", Must(t, dns.ListResourceRecordSets, &route53.ListResourceRecordSetsInput{HostedZoneId: zone.Id}).ResourceRecordSets...)
	}
	return all
}

func (s *Server) addEC2(t testing.TB, all Snapshot) {
	api := ec2.NewFromConfig(s.Config())
	for _, vpc := range Must(t, api.DescribeVpcs, nil).Vpcs {
		add(all, "vpc", vpc)
		for _, name := range []types.VpcAttributeName{"enableDnsSupport", "enableDnsHostnames"} {
			add(all, "vpc attribute", Must(t, api.DescribeVpcAttribute, &ec2.DescribeVpcAttributeInput{VpcId: vpc.VpcId, Attribute: name}))
		}
	}
	add(all, "dhcp options", Must(t, api.DescribeDhcpOptions, nil).DhcpOptions...)
	add(all, "subnet", Must(t, api.DescribeSubnets, nil).Subnets...)
	add(all, "internet gateway", Must(t, api.DescribeInternetGateways, nil).InternetGateways...)
	add(all, "nat gateway", slices.DeleteFunc(Must(t, api.DescribeNatGateways, nil).NatGateways, func(n types.NatGateway) bool { return n.State == "deleted" })...)
	add(all, "address", Must(t, api.DescribeAddresses, nil).Addresses...)
	add(all, "route table", Must(t, api.DescribeRouteTables, nil).RouteTables...)
	add(all, "security group", Must(t, api.DescribeSecurityGroups, nil).SecurityGroups...)
	add(all, "network interface", Must(t, api.DescribeNetworkInterfaces, nil).NetworkInterfaces...)
	add(all, "key pair", Must(t, api.DescribeKeyPairs, nil).KeyPairs...)
	add(all, "volume", Must(t, api.DescribeVolumes, nil).Volumes...)
	add(all, "instance", s.Instances(t)...)
	for _, template := range Must(t, api.DescribeLaunchTemplates, nil).LaunchTemplates {
		add(all, "launch template", template)
		in := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: template.LaunchTemplateId}
		add(all, "launch template version", Must(t, api.DescribeLaunchTemplateVersions, in).LaunchTemplateVersions...)
	}
}

// Instances leaves out the terminated ones, which stay listed for a while.
func (s *Server) Instances(t testing.TB) (live []types.Instance) {
	t.Helper()
	for _, reservation := range Must(t, ec2.NewFromConfig(s.Config()).DescribeInstances, nil).Reservations {
		live = append(live, slices.DeleteFunc(reservation.Instances, func(i types.Instance) bool { return i.State.Name == "terminated" })...)
	}
	return live
}

func (s *Server) addBalancing(t testing.TB, all Snapshot) {
	api := elb.NewFromConfig(s.Config())
	for _, balancer := range Must(t, api.DescribeLoadBalancers, nil).LoadBalancers {
		add(all, "load balancer", balancer)
		add(all, "listener", Must(t, api.DescribeListeners, &elb.DescribeListenersInput{LoadBalancerArn: balancer.LoadBalancerArn}).Listeners...)
	}
	add(all, "target group", Must(t, api.DescribeTargetGroups, nil).TargetGroups...)
}

func (s *Server) addIAM(t testing.TB, all Snapshot) {
	api := iam.NewFromConfig(s.Config())
	for _, role := range Must(t, api.ListRoles, nil).Roles {
		add(all, "role", role)
		add(all, "role policy name", Must(t, api.ListRolePolicies, &iam.ListRolePoliciesInput{RoleName: role.RoleName}).PolicyNames...)
	}
	add(all, "instance profile", Must(t, api.ListInstanceProfiles, nil).InstanceProfiles...)
	add(all, "policy", Must(t, api.ListPolicies, &iam.ListPoliciesInput{Scope: "Local"}).Policies...)
	add(all, "oidc provider", Must(t, api.ListOpenIDConnectProviders, nil).OpenIDConnectProviderList...)
}
