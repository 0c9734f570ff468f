package api

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// layOut checks the zones, or takes them from the subnets given, and writes the cluster's subnets.
func (g *generator) layOut(ctx context.Context, lookup NetworkLookup) {
	o := &g.o
	kind := cmp.Or(choose(g, "--topology", o.Topology, SubnetPublic, SubnetPrivate), SubnetPublic)
	if kind == SubnetPublic && o.Bastion {
		g.Errorf(AtFlag("--bastion"), "a bastion is for a private cluster").WithFix("add --topology private")
	}
	if len(o.UtilitySubnetIDs) > 0 && (kind == SubnetPublic || g.cloud == GCE) {
		g.Errorf(AtFlag("--utility-subnets"), "utility subnets are for a private cluster on AWS").
			WithFix("%s", perCloud(g.cloud, "remove it, or add --topology private", "remove it"))
	}
	before := len(g.Diagnostics)
	region := g.checkZones()
	if len(o.Zones) == 0 && (g.cloud == GCE || len(o.SubnetIDs) == 0) {
		g.Errorf(AtFlag("--zones"), "no zone is given").WithFix("name the zones, as in --zones %s", perCloud(g.cloud, "us-east-1a,us-east-1b", "us-central1-a,us-central1-b"))
	}
	switch {
	case len(g.Diagnostics) > before:
	case g.cloud == AWS:
		g.awsSubnets(ctx, lookup, region, kind)
	case len(o.SubnetIDs) > 1:
		g.Errorf(AtFlag("--subnets"), "a GCE cluster takes one subnet, which spans its region, not %s", list(o.SubnetIDs))
	default:
		g.addSubnet("--subnets", Subnet{Name: region, Region: region, Type: kind, ID: strings.Join(o.SubnetIDs, "")})
	}
}

// checkZones returns the region of the zones, if any are given.
func (g *generator) checkZones() (region string) {
	check := func(flag string, zones []string) {
		seen := map[string]bool{}
		for _, zone := range zones {
			if repeats(seen, zone) {
				g.Errorf(AtFlag(flag), "%s is given twice", zone).WithFix("name each zone once; counts are set with --node-count and --control-plane-count")
				continue
			}
			g.zone(AtFlag(flag), zone, region)
			fill(&region, RegionOfZone(zone))
		}
	}
	check("--zones", g.o.Zones)
	check("--control-plane-zones", g.o.ControlPlaneZones)
	return region
}

func (g *generator) addSubnet(idFlag string, s Subnet) {
	c, flag := g.cluster, "--zones"
	if s.ID != "" {
		flag = idFlag
	} else if s.Zone != "" && !slices.Contains(g.o.Zones, s.Zone) {
		flag = "--control-plane-zones"
	}
	c.Origin[fmt.Sprintf("spec.subnets[%d]", len(c.Spec.Subnets))] = Position{Flag: flag}
	c.Spec.Subnets = append(c.Spec.Subnets, s)
}

func (g *generator) awsSubnets(ctx context.Context, lookup NetworkLookup, region string, kind SubnetType) {
	o, scope := &g.o, NetworkScope{Cloud: AWS, Region: region}
	ids := slices.Concat(o.SubnetIDs, o.UtilitySubnetIDs)
	if lookup == nil && len(ids) > 0 {
		g.Errorf(AtFlag("--subnets"), "existing subnets cannot be looked up here")
		return
	}
	existing, err := findSubnets(ctx, lookup, scope, ids)
	if err != nil {
		g.Errorf(AtFlag("--subnets"), "%v", err)
		return
	}
	seen := map[string]bool{}
	main := g.byZone("--subnets", o.SubnetIDs, existing, seen, scope)
	utility := g.byZone("--utility-subnets", o.UtilitySubnetIDs, existing, seen, scope)
	if len(o.Zones) == 0 {
		o.Zones = slices.Sorted(maps.Keys(main))
	}
	zones := g.allZones()
	if len(o.SubnetIDs) > 0 {
		g.matchZones("--subnets", main, zones, "")
	}
	// With existing private subnets, the way out is their owner's: only a public entrance needs utility subnets.
	public := g.cluster.Spec.API.LoadBalancer.Type == LoadBalancerPublic || o.Bastion
	withUtility := kind == SubnetPrivate && (public || len(o.SubnetIDs) == 0 || len(o.UtilitySubnetIDs) > 0)
	if withUtility && len(ids) > 0 {
		g.matchZones("--utility-subnets", utility, zones, ", or do without them: use --api-loadbalancer-type internal and no --bastion")
	}
	for _, zone := range zones {
		g.addSubnet("--subnets", Subnet{Name: zone, Zone: zone, Type: kind, ID: main[zone].ID, CIDR: main[zone].CIDR})
	}
	for _, zone := range zones {
		if withUtility {
			g.addSubnet("--utility-subnets", Subnet{Name: "utility-" + zone, Zone: zone, Type: SubnetUtility, ID: utility[zone].ID, CIDR: utility[zone].CIDR})
		}
	}
}

func (g *generator) allZones() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.o.Zones, g.o.ControlPlaneZones))))
}

// byZone places the subnets that a flag names. The first one tells the VPC, if no flag does.
func (g *generator) byZone(flag string, ids []string, existing map[string]CloudSubnet, seen map[string]bool, scope NetworkScope) map[string]CloudSubnet {
	placed, vpc := map[string]CloudSubnet{}, &g.cluster.Spec.NetworkID
	for _, id := range ids {
		subnet, ok := existing[id]
		fill(vpc, subnet.NetworkID)
		switch other, taken := placed[subnet.Zone]; {
		case repeats(seen, id):
			g.Errorf(AtFlag(flag), "subnet %s is given twice", id)
		case !ok:
			g.Errorf(AtFlag(flag), "subnet %s does not exist in %s", id, scope.place())
		case subnet.NetworkID != *vpc:
			g.Errorf(AtFlag(flag), "subnet %s is in %s, not in %s", id, subnet.NetworkID, *vpc).WithFix("use subnets of one VPC")
		case taken:
			g.Errorf(AtFlag(flag), "subnets %s and %s are both in %s", other.ID, id, subnet.Zone).WithFix("give one subnet for each zone")
		default:
			placed[subnet.Zone] = subnet
		}
	}
	return placed
}

func (g *generator) matchZones(flag string, placed map[string]CloudSubnet, zones []string, alternative string) {
	for zone, subnet := range sorted(placed) {
		if !slices.Contains(zones, zone) {
			g.Errorf(AtFlag(flag), "subnet %s is in %s, which is not among the cluster's zones (%s)", subnet.ID, zone, list(zones)).WithFix("remove it, or add its zone to --zones")
		}
	}
	if lacking := slices.DeleteFunc(slices.Clone(zones), func(zone string) bool { return placed[zone].ID != "" }); len(lacking) > 0 {
		g.Errorf(AtFlag(flag), "there is no subnet for %s", list(lacking)).WithFix("give %s one subnet for each zone%s", flag, alternative)
	}
}
