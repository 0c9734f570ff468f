package moto_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	scalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/slipway-k8s/slipway/tests/internal/moto"
)

// network is a user's own. Its subnets are in the order of threeZones.
type network struct {
	vpc              string
	private, utility []string
}

func (a account) addNetwork() (n network) {
	theirs := func(kind types.ResourceType) []types.TagSpecification {
		return []types.TagSpecification{{ResourceType: kind, Tags: []types.Tag{{Key: new("Name"), Value: new("shared")}, {Key: new("team"), Value: new("network")}}}}
	}
	n.vpc = *moto.Must(a, a.ec2.CreateVpc, &ec2.CreateVpcInput{CidrBlock: new("10.0.0.0/16"), TagSpecifications: theirs("vpc")}).Vpc.VpcId
	moto.Must(a, a.ec2.ModifyVpcAttribute, &ec2.ModifyVpcAttributeInput{VpcId: &n.vpc, EnableDnsHostnames: &types.AttributeBooleanValue{Value: new(true)}})
	gateway := moto.Must(a, a.ec2.CreateInternetGateway, nil).InternetGateway.InternetGatewayId
	moto.Must(a, a.ec2.AttachInternetGateway, &ec2.AttachInternetGatewayInput{VpcId: &n.vpc, InternetGatewayId: gateway})

	addSubnet := func(zone string, third int, route ec2.CreateRouteInput) string {
		cidr := fmt.Sprintf("10.0.%d.0/24", third)
		id := moto.Must(a, a.ec2.CreateSubnet, &ec2.CreateSubnetInput{VpcId: &n.vpc, AvailabilityZone: &zone, CidrBlock: &cidr, TagSpecifications: theirs("subnet")}).Subnet.SubnetId
		route.RouteTableId = moto.Must(a, a.ec2.CreateRouteTable, &ec2.CreateRouteTableInput{VpcId: &n.vpc, TagSpecifications: theirs("route-table")}).RouteTable.RouteTableId
		route.DestinationCidrBlock = new("0.0.0.0/0")
		moto.Must(a, a.ec2.CreateRoute, &route)
		moto.Must(a, a.ec2.AssociateRouteTable, &ec2.AssociateRouteTableInput{RouteTableId: route.RouteTableId, SubnetId: id})
		return *id
	}
	for i, zone := range strings.Split(threeZones, ",") {
		utility := addSubnet(zone, i, ec2.CreateRouteInput{GatewayId: gateway})
		address := moto.Must(a, a.ec2.AllocateAddress, &ec2.AllocateAddressInput{Domain: "vpc"}).AllocationId
		nat := moto.Must(a, a.ec2.CreateNatGateway, &ec2.CreateNatGatewayInput{SubnetId: &utility, AllocationId: address, TagSpecifications: theirs("natgateway")}).NatGateway
		n.utility, n.private = append(n.utility, utility), append(n.private, addSubnet(zone, 10+i, ec2.CreateRouteInput{NatGatewayId: nat.NatGatewayId}))
	}
	// A tag that Slipway would set too is the user's if it was there first.
	moto.Must(a, a.ec2.CreateTags, &ec2.CreateTagsInput{Resources: n.utility[:1], Tags: []types.Tag{{Key: new("kubernetes.io/role/elb"), Value: new("1")}}})
	return n
}

func TestSharedNetwork(t *testing.T) {
	a := newAccount(t)
	n := a.addNetwork()
	before := a.moto.Snapshot(a)
	a.moto.TakeCalls()

	shuffled := func(ids []string) string { return ids[2] + "," + ids[0] + "," + ids[1] }
	a.slipway(0, fmt.Sprintf("create cluster --zones=%s --topology private --master-zones=%[1]s --vpc %s --subnets %s --utility-subnets %s %s",
		threeZones, n.vpc, shuffled(n.private), shuffled(n.utility), cluster))
	a.slipway(0, apply)
	same(a, "writes to the user's network", sorted(a.moto.TakeCalls(), func(c moto.Call) string {
		if c.Write && slices.ContainsFunc([]string{"Vpc", "Subnet", "Gateway", "Route", "Address", "Dhcp"}, func(kind string) bool { return strings.Contains(c.Action, kind) }) {
			return c.Action
		}
		return ""
	}), nil)

	var want []string
	for i, zone := range strings.Split(threeZones, ",") {
		want = append(want, "control-plane-"+zone+".masters."+cluster+" "+n.private[i], "nodes-"+zone+"."+cluster+" "+n.private[i])
	}
	slices.Sort(want)
	same(a, "groups", sorted(a.groups(), func(g scalingtypes.AutoScalingGroup) string {
		return *g.AutoScalingGroupName + " " + *g.VPCZoneIdentifier
	}), want)
	for _, b := range moto.Must(a, a.elb.DescribeLoadBalancers, nil).LoadBalancers {
		subnets := map[elbtypes.LoadBalancerSchemeEnum][]string{"internal": n.private, "internet-facing": n.utility}[b.Scheme]
		same(a, *b.LoadBalancerName, sorted(b.AvailabilityZones, func(z elbtypes.AvailabilityZone) string { return *z.SubnetId }), slices.Sorted(slices.Values(subnets)))
	}
	for _, id := range slices.Concat(n.private, n.utility) {
		tags := a.subnet(id).Tags
		same(a, "tags of "+id, []string{tag(tags, clusterTag), tag(tags, "Name")}, []string{"shared", "shared"})
	}
	a.checkAPI()
	a.readOnly(0, plan)

	a.slipway(0, "delete cluster "+cluster+" --yes")
	same(a, "the account after delete", a.moto.Snapshot(a), before)
}
