package awscompute_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	classic "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	classictypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/slipway-k8s/slipway/pkg/sandbox"
)

func TestNetworkLoadBalancerLifeCycle(t *testing.T) {
	simulate(t, sandbox.Settings{}, func(a *account) {
		create := &elb.CreateLoadBalancerInput{
			Name: new("api"), Type: "network", Scheme: "internal", Subnets: []string{*privateA}, SecurityGroups: []string{*group},
			Tags: []types.Tag{{Key: new("owner"), Value: new("first")}},
		}
		b := must(a.elb.CreateLoadBalancer(ctx, create)).LoadBalancers[0]
		arn := b.LoadBalancerArn
		a.equal(b.State.Code, types.LoadBalancerStateEnumProvisioning)
		create.Tags[0].Value = new("second")
		a.equal(must(a.elb.CreateLoadBalancer(ctx, create)).LoadBalancers[0].LoadBalancerArn, arn)
		a.equal(*must(a.elb.DescribeTags(ctx, &elb.DescribeTagsInput{ResourceArns: []string{*arn}})).TagDescriptions[0].Tags[0].Value, "first")
		create.Scheme = "internet-facing"
		a.refuses("DuplicateLoadBalancerName")(a.elb.CreateLoadBalancer(ctx, create))

		targets := must(a.elb.CreateTargetGroup(ctx, &elb.CreateTargetGroupInput{Name: new("api"), Protocol: "TCP", Port: new(int32(443)), VpcId: vpc})).TargetGroups[0].TargetGroupArn
		listen := &elb.CreateListenerInput{LoadBalancerArn: arn, Protocol: "TLS", Port: new(int32(443)), DefaultActions: []types.Action{{Type: "forward", TargetGroupArn: targets}}}
		a.refuses("ValidationError: certificate")(a.elb.CreateListener(ctx, listen))
		listen.Certificates = []types.Certificate{{CertificateArn: new("arn:aws:acm:us-east-1:123456789012:certificate/1")}}
		listener := must(a.elb.CreateListener(ctx, listen)).Listeners[0].ListenerArn
		listen.Protocol, listen.Certificates = "TCP", nil
		a.refuses("DuplicateListener")(a.elb.CreateListener(ctx, listen))
		a.equal(must(a.elb.ModifyListener(ctx, &elb.ModifyListenerInput{ListenerArn: listener, Protocol: "TCP"})).Listeners[0].SslPolicy, (*string)(nil))

		in := groupInput("nodes", a.newTemplate("nodes"), 2)
		in.TargetGroupARNs = []string{*targets}
		must(a.scaling.CreateAutoScalingGroup(ctx, in))
		health := func() map[string]int {
			settle()
			states := map[string]int{}
			for _, d := range must(a.elb.DescribeTargetHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: targets})).TargetHealthDescriptions {
				states[string(d.TargetHealth.State)]++
			}
			return states
		}
		a.equal(health(), map[string]int{"healthy": 1, "unused": 1})
		must(a.elb.SetSubnets(ctx, &elb.SetSubnetsInput{LoadBalancerArn: arn, Subnets: []string{*privateA, *privateB}}))
		a.equal(health(), map[string]int{"healthy": 2})
		must(a.scaling.DetachLoadBalancerTargetGroups(ctx, &autoscaling.DetachLoadBalancerTargetGroupsInput{AutoScalingGroupName: in.AutoScalingGroupName, TargetGroupARNs: in.TargetGroupARNs}))
		a.equal(health(), map[string]int{})
		must(a.scaling.DeleteAutoScalingGroup(ctx, &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: in.AutoScalingGroupName, ForceDelete: new(true)}))
		settle()

		a.refuses("ResourceInUse")(a.elb.DeleteTargetGroup(ctx, &elb.DeleteTargetGroupInput{TargetGroupArn: targets}))
		must(a.elb.DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerArn: arn}))
		must(a.elb.DeleteTargetGroup(ctx, &elb.DeleteTargetGroupInput{TargetGroupArn: targets}))
		a.refuses("DependencyViolation")(a.ec2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: group}))
		settle()
		must(a.ec2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: group}))

		_, err := a.elb.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{Names: []string{"api"}})
		_, typed := errors.AsType[*types.LoadBalancerNotFoundException](err)
		a.equal(typed, true)
	})
}

func TestNetworkLoadBalancerRefusals(t *testing.T) {
	simulate(t, sandbox.Settings{}, func(a *account) {
		isolated := must(a.ec2.CreateSubnet(ctx, &ec2.CreateSubnetInput{VpcId: a.newVPC(), CidrBlock: new("172.20.0.0/24")})).Subnet.SubnetId
		public := []string{*publicA}
		for want, in := range map[string]elb.CreateLoadBalancerInput{
			"ValidationError: 1 to 32":           {Name: new(strings.Repeat("a", 33)), Subnets: public},
			"ValidationError: internal-":         {Name: new("internal-api"), Subnets: public},
			"InvalidConfigurationRequest":        {Name: new("api"), Subnets: []string{*publicA, *privateA}},
			"InvalidSubnet: no internet gateway": {Name: new("api"), Subnets: []string{*isolated}},
			"SubnetNotFound":                     {Name: new("api"), Subnets: []string{"subnet-absent"}},
			"InvalidSecurityGroup":               {Name: new("api"), Subnets: public, SecurityGroups: []string{"sg-absent"}},
		} {
			in.Type = "network"
			a.refuses(want)(a.elb.CreateLoadBalancer(ctx, &in))
		}

		arn := must(a.elb.CreateLoadBalancer(ctx, &elb.CreateLoadBalancerInput{
			Name: new("api"), Type: "network", SubnetMappings: []types.SubnetMapping{{SubnetId: publicA, AllocationId: eip}},
		})).LoadBalancers[0].LoadBalancerArn
		a.refuses("InvalidIPAddress.InUse")(a.ec2.ReleaseAddress(ctx, &ec2.ReleaseAddressInput{AllocationId: eip}))
		a.refuses("InvalidConfigurationRequest")(a.elb.SetSecurityGroups(ctx, &elb.SetSecurityGroupsInput{LoadBalancerArn: arn, SecurityGroups: []string{*group}}))
		enable := func(key string) (any, error) {
			return a.elb.ModifyLoadBalancerAttributes(ctx, &elb.ModifyLoadBalancerAttributesInput{LoadBalancerArn: arn, Attributes: []types.LoadBalancerAttribute{{Key: &key, Value: new("true")}}})
		}
		a.refuses("ValidationError: not recognized")(enable("cross_zone"))
		must(enable("deletion_protection.enabled"))
		a.refuses("OperationNotPermitted")(a.elb.DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerArn: arn}))
	})
}

func TestClassicLoadBalancerHoldsItsSecurityGroup(t *testing.T) {
	simulate(t, sandbox.Settings{}, func(a *account) {
		name := new("service")
		must(a.classic.CreateLoadBalancer(ctx, &classic.CreateLoadBalancerInput{
			LoadBalancerName: name, Subnets: []string{*publicA}, SecurityGroups: []string{*group}, Tags: []classictypes.Tag{{Key: new("kubernetes.io/cluster/c")}},
			Listeners: []classictypes.Listener{{Protocol: new("TCP"), LoadBalancerPort: 80, InstancePort: new(int32(30080))}},
		}))
		a.equal(must(a.classic.DescribeLoadBalancers(ctx, nil)).LoadBalancerDescriptions[1].ListenerDescriptions[0].Listener.LoadBalancerPort, int32(80))
		a.equal(*must(a.classic.DescribeTags(ctx, &classic.DescribeTagsInput{LoadBalancerNames: []string{*name}})).TagDescriptions[0].Tags[0].Key, "kubernetes.io/cluster/c")
		a.equal(len(must(a.elb.DescribeLoadBalancers(ctx, nil)).LoadBalancers), 0)

		a.refuses("DependencyViolation")(a.ec2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: group}))
		must(a.classic.DeleteLoadBalancer(ctx, &classic.DeleteLoadBalancerInput{LoadBalancerName: name}))
		settle()
		must(a.ec2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: group}))
	})
}
