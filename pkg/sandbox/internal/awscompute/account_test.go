package awscompute_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	classic "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/pkg/sandbox"
)

var ctx = context.Background()

// account is a sandbox with a network, and real clients that never retry.
type account struct {
	testing.TB
	*sandbox.Sandbox
	config  aws.Config
	ec2     *ec2.Client
	scaling *autoscaling.Client
	elb     *elb.Client
	classic *classic.Client
}

// Ids of what every account is seeded with.
var (
	vpc      = new("vpc-1")
	publicA  = new("subnet-public")
	privateA = new("subnet-a")
	privateB = new("subnet-b")
	group    = new("sg-1")
	eip      = new("eipalloc-1")
	ami      = new("ami-1")
)

var existing = sandbox.AWSRegion{
	Name: "us-east-1", Addresses: []string{*eip}, TransitGateways: []string{"tgw-1"}, PrefixLists: map[string][]string{"pl-1": {"192.0.2.0/24"}},
	Images: []sandbox.AWSImage{{ID: *ami, Name: "mine"}, {ID: "ami-old", Name: "old", WithoutENA: true}},
	Networks: []sandbox.AWSNetwork{{
		ID: *vpc, CIDRs: []string{"10.0.0.0/16"}, SecurityGroups: []string{*group}, ClassicLoadBalancers: []string{"theirs"},
		Subnets: []sandbox.AWSSubnet{
			{ID: *publicA, Zone: "us-east-1a", CIDR: "10.0.0.0/24", Public: true, NATGateway: "nat-1"},
			{ID: *privateA, Zone: "us-east-1a", CIDR: "10.0.32.0/19", Egress: "nat-1"},
			{ID: *privateB, Zone: "us-east-1b", CIDR: "10.0.64.0/19", Egress: "tgw-1"},
			{ID: "subnet-e", Zone: "us-east-1e", CIDR: "10.0.1.0/28"},
		},
	}},
}

func newAccount(t testing.TB, opts sandbox.Options) *account {
	sb := sandbox.New(opts)
	if err := sb.SeedAWS(existing); err != nil {
		t.Fatal(err)
	}
	env := sb.Env()
	config := aws.Config{
		Region: "us-east-1", BaseEndpoint: new(sb.URL()), HTTPClient: &http.Client{Transport: sb.Transport()},
		Credentials: credentials.NewStaticCredentialsProvider(env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"], ""),
		Retryer:     func() aws.Retryer { return aws.NopRetryer{} },
	}
	return &account{t, sb, config, ec2.NewFromConfig(config), autoscaling.NewFromConfig(config), elb.NewFromConfig(config), classic.NewFromConfig(config)}
}

// simulate runs a test in virtual time.
func simulate(t *testing.T, settings sandbox.Settings, test func(a *account)) {
	synctest.Test(t, func(t *testing.T) { test(newAccount(t, sandbox.Options{Settings: settings})) })
}

// settle outlasts every pending state and those that follow from it.
func settle() { time.Sleep(time.Second) }

func must[T any](out T, err error) T {
	if err != nil {
		panic(err)
	}
	return out
}

func code(_ any, err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

// refuses checks a call's error code and, after a colon, part of its message.
func (a *account) refuses(want string) func(any, error) {
	return func(_ any, err error) {
		a.Helper()
		wantCode, wantText, _ := strings.Cut(want, ": ")
		if code(nil, err) != wantCode || !strings.Contains(err.Error(), wantText) {
			a.Errorf("got %v, want %s", err, want)
		}
	}
}

func (a *account) equal(got, want any) {
	a.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		a.Errorf("-want +got:\n%s", diff)
	}
}

func (a *account) count(kind string) (n int) {
	for _, r := range a.Inventory() {
		if r.Kind == kind {
			n++
		}
	}
	return n
}

func filter(name string, values ...string) []types.Filter {
	return []types.Filter{{Name: &name, Values: values}}
}

func tagged(resourceType types.ResourceType, key, value string) []types.TagSpecification {
	return []types.TagSpecification{{ResourceType: resourceType, Tags: []types.Tag{{Key: &key, Value: &value}}}}
}

func (a *account) newVPC() *string {
	return must(a.ec2.CreateVpc(ctx, &ec2.CreateVpcInput{CidrBlock: new("172.20.0.0/16")})).Vpc.VpcId
}

func (a *account) newTemplate(name string, changes ...func(*types.RequestLaunchTemplateData)) *string {
	data := &types.RequestLaunchTemplateData{ImageId: ami, InstanceType: "t3.medium", SecurityGroupIds: []string{*group}}
	for _, change := range changes {
		change(data)
	}
	return must(a.ec2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{LaunchTemplateName: &name, LaunchTemplateData: data})).LaunchTemplate.LaunchTemplateId
}

func groupInput(name string, template *string, size int32) *autoscaling.CreateAutoScalingGroupInput {
	return &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &name, MinSize: &size, MaxSize: new(int32(10)), VPCZoneIdentifier: new(*privateA + "," + *privateB),
		LaunchTemplate: &astypes.LaunchTemplateSpecification{LaunchTemplateId: template},
	}
}

func (a *account) group(name string) astypes.AutoScalingGroup {
	return must(a.scaling.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}})).AutoScalingGroups[0]
}

func (a *account) instance(id *string) types.Instance {
	return must(a.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{*id}})).Reservations[0].Instances[0]
}

func (a *account) run(subnet *string) *string {
	id := must(a.ec2.RunInstances(ctx, &ec2.RunInstancesInput{
		ImageId: ami, InstanceType: "t3.micro", SubnetId: subnet, SecurityGroupIds: []string{*group}, MinCount: new(int32(1)), MaxCount: new(int32(1)),
	})).Instances[0].InstanceId
	settle()
	return id
}
