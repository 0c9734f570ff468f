package awscompute

import (
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// The kinds in this file exist only for routes and rules to point at.
var (
	transitGatewayKind = kind{service: "ec2", name: "transit-gateway", prefix: "tgw", notFound: "InvalidTransitGatewayID.NotFound", idFilter: "transit-gateway-id", paging: ec2Pages}
	prefixListKind     = kind{service: "ec2", name: "prefix-list", prefix: "pl", notFound: "InvalidPrefixListID.NotFound", idFilter: "prefix-list-id", paging: paging{least: 1, most: 100}}
	peeringKind        = kind{service: "ec2", name: "vpc-peering-connection", prefix: "pcx", notFound: "InvalidVpcPeeringConnectionID.NotFound", idFilter: "vpc-peering-connection-id", paging: ec2Pages}
)

type transitGateway struct {
	resource
	description *string
}

func (g *transitGateway) content() any { return g.description }
func (*transitGateway) attributes() attrs {
	return attrs{"state": {"available"}, "owner-id": {account}}
}

func (g *transitGateway) render() types.TransitGateway {
	return types.TransitGateway{TransitGatewayId: &g.id, Description: g.description, State: "available", OwnerId: &account, CreationTime: &g.createdAt, Tags: g.ec2Tags()}
}

func (r *region) createTransitGateway(in *ec2.CreateTransitGatewayInput) (*ec2.CreateTransitGatewayOutput, error) {
	g, err := r.transitGateways.create(&transitGateway{description: in.Description}, in.TagSpecifications)
	return &ec2.CreateTransitGatewayOutput{TransitGateway: new(g.render())}, err
}

func (r *region) describeTransitGateways(in *ec2.DescribeTransitGatewaysInput) (*ec2.DescribeTransitGatewaysOutput, error) {
	page, next, err := r.transitGateways.describe(query{in.TransitGatewayIds, in.Filters, in.MaxResults, in.NextToken}, nil)
	return &ec2.DescribeTransitGatewaysOutput{TransitGateways: each(page, (*transitGateway).render), NextToken: next}, err
}

func (r *region) deleteTransitGateway(in *ec2.DeleteTransitGatewayInput) (*ec2.DeleteTransitGatewayOutput, error) {
	g, err := r.transitGateways.get(in.TransitGatewayId)
	if err != nil {
		return nil, err
	}
	r.transitGateways.remove(g)
	return &ec2.DeleteTransitGatewayOutput{}, nil
}

type prefixList struct {
	resource
	title, family string
	maxEntries    int32
	cidrs         []netip.Prefix
}

func (p *prefixList) content() any { return []any{p.title, p.cidrs} }
func (p *prefixList) attributes() attrs {
	return attrs{"prefix-list-name": {p.title}, "owner-id": {account}}
}

func (p *prefixList) render() types.ManagedPrefixList {
	return types.ManagedPrefixList{
		PrefixListId: &p.id, PrefixListName: &p.title, AddressFamily: &p.family, MaxEntries: &p.maxEntries,
		State: "create-complete", Version: new(int64(1)), OwnerId: &account, Tags: p.ec2Tags(),
	}
}

func (r *region) createPrefixList(in *ec2.CreateManagedPrefixListInput) (*ec2.CreateManagedPrefixListOutput, error) {
	p := &prefixList{title: str(in.PrefixListName), family: str(in.AddressFamily), maxEntries: or(in.MaxEntries, 0)}
	if len(in.Entries) > int(p.maxEntries) {
		return nil, refuse("PrefixListMaxEntriesExceeded", "The prefix list has more than %d entries.", p.maxEntries)
	}
	for _, entry := range in.Entries {
		cidr, err := parseCIDR(str(entry.Cidr), p.family == "IPv6")
		if err != nil {
			return nil, err
		}
		p.cidrs = append(p.cidrs, cidr)
	}
	p, err := r.prefixLists.create(p, in.TagSpecifications)
	return &ec2.CreateManagedPrefixListOutput{PrefixList: new(p.render())}, err
}

func (r *region) describePrefixLists(in *ec2.DescribeManagedPrefixListsInput) (*ec2.DescribeManagedPrefixListsOutput, error) {
	page, next, err := r.prefixLists.describe(query{in.PrefixListIds, in.Filters, in.MaxResults, in.NextToken}, nil)
	return &ec2.DescribeManagedPrefixListsOutput{PrefixLists: each(page, (*prefixList).render), NextToken: next}, err
}

func (r *region) deletePrefixList(in *ec2.DeleteManagedPrefixListInput) (*ec2.DeleteManagedPrefixListOutput, error) {
	p, err := r.prefixLists.get(in.PrefixListId)
	if err != nil {
		return nil, err
	}
	if r.rules.has(func(u *rule) bool { return u.PrefixList == p.id }) || r.routeTables.has(func(t *routeTable) bool { return t.find(p.id) >= 0 }) {
		return nil, hasDependencies("prefix list", p.id)
	}
	r.prefixLists.remove(p)
	return &ec2.DeleteManagedPrefixListOutput{}, nil
}

type peering struct {
	resource
	requester, accepter string
	status              types.VpcPeeringConnectionStateReasonCode
}

func (p *peering) joins(vpcID string) bool { return p.requester == vpcID || p.accepter == vpcID }
func (p *peering) content() any            { return []any{p.requester, p.accepter, p.status} }

func (p *peering) attributes() attrs {
	return attrs{"requester-vpc-info.vpc-id": {p.requester}, "accepter-vpc-info.vpc-id": {p.accepter}, "status-code": {string(p.status)}}
}

func (p *peering) render() types.VpcPeeringConnection {
	return types.VpcPeeringConnection{
		VpcPeeringConnectionId: &p.id, Status: &types.VpcPeeringConnectionStateReason{Code: p.status}, Tags: p.ec2Tags(),
		RequesterVpcInfo: &types.VpcPeeringConnectionVpcInfo{VpcId: &p.requester, OwnerId: &account},
		AccepterVpcInfo:  &types.VpcPeeringConnectionVpcInfo{VpcId: &p.accepter, OwnerId: &account},
	}
}

func (r *region) createPeering(in *ec2.CreateVpcPeeringConnectionInput) (*ec2.CreateVpcPeeringConnectionOutput, error) {
	ends, err := r.vpcs.getAll([]string{str(in.VpcId), str(in.PeerVpcId)})
	if err != nil {
		return nil, err
	}
	if len(ends) < 2 {
		return nil, invalidValue("A VPC cannot be peered with itself.")
	}
	p, err := r.peerings.create(&peering{requester: ends[0].id, accepter: ends[1].id, status: "pending-acceptance"}, in.TagSpecifications)
	if err != nil {
		return nil, err
	}
	for _, ours := range ends[0].blocks {
		if slices.ContainsFunc(ends[1].blocks, func(theirs cidrBlock) bool { return ours.cidr.Overlaps(theirs.cidr) }) {
			p.status = "failed"
			r.peerings.bury(p)
		}
	}
	return &ec2.CreateVpcPeeringConnectionOutput{VpcPeeringConnection: new(p.render())}, nil
}

func (r *region) acceptPeering(in *ec2.AcceptVpcPeeringConnectionInput) (*ec2.AcceptVpcPeeringConnectionOutput, error) {
	p, err := r.peerings.get(in.VpcPeeringConnectionId)
	if err != nil {
		return nil, err
	}
	if p.dead {
		return nil, refuse("InvalidStateTransition", "Invalid state transition for %s, from %s to active", p.id, p.status)
	}
	p.status = "active"
	return &ec2.AcceptVpcPeeringConnectionOutput{VpcPeeringConnection: new(p.render())}, nil
}

func (r *region) describePeerings(in *ec2.DescribeVpcPeeringConnectionsInput) (*ec2.DescribeVpcPeeringConnectionsOutput, error) {
	page, next, err := r.peerings.describe(query{in.VpcPeeringConnectionIds, in.Filters, in.MaxResults, in.NextToken}, nil)
	return &ec2.DescribeVpcPeeringConnectionsOutput{VpcPeeringConnections: each(page, (*peering).render), NextToken: next}, err
}

func (r *region) deletePeering(in *ec2.DeleteVpcPeeringConnectionInput) (*ec2.DeleteVpcPeeringConnectionOutput, error) {
	p, err := r.peerings.get(in.VpcPeeringConnectionId)
	if err != nil {
		return nil, err
	}
	p.status = "deleted"
	r.peerings.bury(p)
	return &ec2.DeleteVpcPeeringConnectionOutput{Return: new(true)}, nil
}
