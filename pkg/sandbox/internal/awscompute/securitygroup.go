package awscompute

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

var securityGroupKind = kind{service: "ec2", name: "security-group", prefix: "sg", notFound: "InvalidGroup.NotFound", absent: "The security group '%s' does not exist", idFilter: "group-id", paging: ec2Pages}

// groupText is what the names and descriptions of groups and rules may hold.
var groupText = regexp.MustCompile(`^[a-zA-Z0-9 ._\-:/()#,@\[\]+=&;{}!$*]{0,255}$`)

type securityGroup struct {
	resource
	arn, vpcID, groupName, description string
	rules                              []*rule
}

func (g *securityGroup) content() any { return []any{g.vpcID, g.groupName, g.description} }

func (g *securityGroup) attributes() attrs {
	own := attrs{"vpc-id": {g.vpcID}, "group-name": {g.groupName}, "description": {g.description}, "owner-id": {account}, "ip-permission.group-id": nil, "egress.ip-permission.group-id": nil}
	for _, u := range g.rules {
		filter := "ip-permission.group-id"
		if u.Egress {
			filter = "egress." + filter
		}
		own[filter] = append(own[filter], u.Group)
	}
	return own
}

func (g *securityGroup) identifier() types.GroupIdentifier {
	return types.GroupIdentifier{GroupId: &g.id, GroupName: &g.groupName}
}

func (r *region) renderSecurityGroup(g *securityGroup) types.SecurityGroup {
	return types.SecurityGroup{
		GroupId: &g.id, GroupName: &g.groupName, Description: &g.description, VpcId: &g.vpcID, OwnerId: &account, SecurityGroupArn: &g.arn,
		IpPermissions: r.mergeRules(g, false), IpPermissionsEgress: r.mergeRules(g, true), Tags: g.ec2Tags(),
	}
}

// mergeRules gives one permission for the rules that share protocol and ports.
func (r *region) mergeRules(g *securityGroup, egress bool) []types.IpPermission {
	merged := []types.IpPermission{}
	for _, u := range g.rules {
		if u.Egress != egress || !r.rules.visible(u) {
			continue
		}
		i := slices.IndexFunc(merged, func(p types.IpPermission) bool {
			return *p.IpProtocol == u.Protocol && or(p.FromPort, -1) == u.From && or(p.ToPort, -1) == u.To
		})
		if i < 0 {
			i, merged = len(merged), append(merged, types.IpPermission{IpProtocol: new(u.Protocol)})
			if u.hasPorts() {
				merged[i].FromPort, merged[i].ToPort = new(u.From), new(u.To)
			}
		}
		p, description := &merged[i], optional(u.description)
		switch {
		case u.Group != "":
			p.UserIdGroupPairs = append(p.UserIdGroupPairs, types.UserIdGroupPair{GroupId: new(u.Group), UserId: &account, Description: description})
		case u.PrefixList != "":
			p.PrefixListIds = append(p.PrefixListIds, types.PrefixListId{PrefixListId: new(u.PrefixList), Description: description})
		case u.CIDR.Addr().Is6():
			p.Ipv6Ranges = append(p.Ipv6Ranges, types.Ipv6Range{CidrIpv6: new(u.CIDR.String()), Description: description})
		default:
			p.IpRanges = append(p.IpRanges, types.IpRange{CidrIp: new(u.CIDR.String()), Description: description})
		}
	}
	return merged
}

func (r *region) addSecurityGroup(v *vpc, name, description string, tags map[string]string) *securityGroup {
	g := r.securityGroups.add(&securityGroup{resource: resource{name: groupKey(v, name)}, vpcID: v.id, groupName: name, description: description}, tags)
	g.arn = r.arn("ec2", "security-group/"+g.id)
	r.addRule(g, permission{Egress: true, Protocol: "-1", From: -1, To: -1, CIDR: netip.MustParsePrefix("0.0.0.0/0")}, "", nil)
	return g
}

func groupKey(v *vpc, name string) string { return v.id + "/" + strings.ToLower(name) }

func (r *region) removeSecurityGroup(g *securityGroup) {
	for _, u := range g.rules {
		r.rules.remove(u)
	}
	r.securityGroups.remove(g)
}

func (r *region) createSecurityGroup(in *ec2.CreateSecurityGroupInput) (*ec2.CreateSecurityGroupOutput, error) {
	if in.VpcId == nil {
		return nil, refuse("VPCIdNotSpecified", "No default VPC for this user")
	}
	v, err := r.vpcs.get(in.VpcId)
	name, description := str(in.GroupName), str(in.Description)
	switch {
	case err != nil:
		return nil, err
	case name == "" || description == "":
		return nil, missing("GroupName and GroupDescription")
	case !groupText.MatchString(name) || strings.HasPrefix(name, "sg-"):
		return nil, invalidValue("Invalid security group name %q. It must match %s and not start with sg-", name, groupText)
	case !groupText.MatchString(description):
		return nil, invalidValue("Invalid security group description. It must match %s", groupText)
	case r.securityGroups.byName[groupKey(v, name)] != nil:
		return nil, refuse("InvalidGroup.Duplicate", "The security group '%s' already exists for VPC '%s'", name, v.id)
	}
	tags, err := securityGroupKind.tagsFor(in.TagSpecifications)
	if err != nil {
		return nil, err
	}
	g := r.addSecurityGroup(v, name, description, tags)
	return &ec2.CreateSecurityGroupOutput{GroupId: &g.id, SecurityGroupArn: &g.arn, Tags: g.ec2Tags()}, nil
}

func (r *region) describeSecurityGroups(in *ec2.DescribeSecurityGroupsInput) (*ec2.DescribeSecurityGroupsOutput, error) {
	page, next, err := r.securityGroups.describe(query{in.GroupIds, in.Filters, in.MaxResults, in.NextToken}, nil)
	return &ec2.DescribeSecurityGroupsOutput{SecurityGroups: each(page, r.renderSecurityGroup), NextToken: next}, err
}

func (r *region) deleteSecurityGroup(in *ec2.DeleteSecurityGroupInput) (*ec2.DeleteSecurityGroupOutput, error) {
	g, err := r.securityGroups.get(in.GroupId)
	switch {
	case err != nil:
		return nil, err
	case g == r.vpcs.byID[g.vpcID].defaultGroup:
		return nil, refuse("CannotDelete", "the specified group: %q name: \"default\" cannot be deleted by a user", g.id)
	case r.rules.has(func(u *rule) bool { return u.Group == g.id && u.groupID != g.id }),
		r.interfaces.has(func(n *networkInterface) bool { return slices.Contains(n.groups, g) }):
		return nil, refuse("DependencyViolation", "resource %s has a dependent object", g.id)
	}
	r.removeSecurityGroup(g)
	return &ec2.DeleteSecurityGroupOutput{GroupId: &g.id, Return: new(true)}, nil
}
