package api

import (
	"cmp"
	"math/bits"
	"net/netip"
	"slices"
)

// AWS allows VPCs and subnets from /16 to /28.
const (
	largestAWSRange  = 16
	smallestAWSRange = 28
)

// gceSpace is where a GCE cluster's ranges are taken from, since its network has no range of its own.
var gceSpace = netip.MustParsePrefix("10.0.0.0/8")

func within(inner, outer netip.Prefix) bool {
	return outer.IsValid() && inner.Bits() >= outer.Bits() && outer.Contains(inner.Addr())
}

// nthBlock cuts an IPv4 range into blocks with the given prefix length, and returns one.
func nthBlock(whole netip.Prefix, length, n int) netip.Prefix {
	if length > 32 || !whole.Addr().Is4() {
		return netip.Prefix{}
	}
	return netip.PrefixFrom(nthAddress(whole, uint32(n)<<(32-length)), length)
}

// freeBlocks returns the first count blocks of a length that overlap nothing taken, or nil if there are fewer.
func freeBlocks(whole netip.Prefix, length, count int, taken []netip.Prefix) []netip.Prefix {
	if !whole.Addr().Is4() || length < whole.Bits() {
		return nil
	}
	var free []netip.Prefix
	for n := 0; n < 1<<(length-whole.Bits()); n++ {
		block := nthBlock(whole, length, n)
		if i := slices.IndexFunc(taken, block.Overlaps); i >= 0 {
			n |= 1<<max(length-taken[i].Bits(), 0) - 1 // skip to the end of what is taken
		} else if free = append(free, block); len(free) == count {
			return free
		}
	}
	return nil
}

// bitsFor is how many bits it takes to number n things.
func bitsFor(n int) int { return bits.Len(uint(max(n, 1) - 1)) }

// assignRanges fills in the ranges that the spec leaves open, avoiding those of the network.
func (c *Cluster) assignRanges(network *CloudNetwork) Diagnostics {
	var taken []netip.Prefix
	for _, s := range network.Subnets {
		taken = append(append(taken, s.CIDR), s.SecondaryCIDRs...)
	}
	for _, s := range c.Spec.Subnets {
		taken = append(taken, s.CIDR)
	}
	if c.Spec.CloudProvider == GCE {
		return c.assignGCERanges(taken)
	}
	if len(network.CIDRs) > 0 {
		fill(&c.Spec.NetworkCIDR, network.CIDRs[0])
	}
	fill(&c.Spec.NetworkCIDR, defaultNetworkCIDR)
	return c.carveAWSSubnets(slices.Concat([]netip.Prefix{c.Spec.NetworkCIDR}, c.Spec.AdditionalNetworkCIDRs, network.CIDRs), taken)
}

// carveAWSSubnets lays subnets out as kops does: the VPC is cut into equal blocks, utility subnets
// take eighths of the first, and the others take one each in zone order. Where too few blocks are
// free, it tries smaller ones, and then the VPC's next range.
func (c *Cluster) carveAWSSubnets(pools, taken []netip.Prefix) Diagnostics {
	var main, utility []*Subnet
	planned, plannedUtility := 0, 0
	for i := range c.Spec.Subnets {
		s := &c.Spec.Subnets[i]
		list := &main
		if s.Type == SubnetUtility {
			list, plannedUtility = &utility, 1
		} else {
			planned++
		}
		if s.ID == "" && !s.CIDR.IsValid() {
			*list = append(*list, s)
		}
	}
	if len(main)+len(utility) == 0 || !c.Spec.NetworkCIDR.Addr().Is4() {
		return nil
	}
	blockBits, utilityBits, utilityBlocks := bitsFor(planned+plannedUtility), 0, 0
	if len(utility) > 0 {
		utilityBits, utilityBlocks = max(3, bitsFor(len(utility))), 1
	}
	for _, pool := range pools {
		length := max(pool.Bits()+blockBits, largestAWSRange)
		if c.Spec.NetworkID != "" && length+1+utilityBits <= smallestAWSRange {
			length++ // leave room for the VPC's other users
		}
		for ; length+utilityBits <= smallestAWSRange; length++ {
			blocks := freeBlocks(pool, length, utilityBlocks+len(main), taken)
			if blocks == nil {
				continue
			}
			for i, s := range inZoneOrder(utility) {
				s.CIDR = nthBlock(blocks[0], length+utilityBits, i)
			}
			for i, s := range inZoneOrder(main) {
				s.CIDR = blocks[utilityBlocks+i]
			}
			return nil
		}
	}
	var diags Diagnostics
	if needed := smallestAWSRange - blockBits - utilityBits; c.Spec.NetworkCIDR.Bits() > needed {
		diags.Errorf(c.At("spec.networkCIDR"), "%s is too small: its %d subnets would be smaller than /%d, the least that AWS allows",
			c.Spec.NetworkCIDR, len(c.Spec.Subnets), smallestAWSRange).WithFix("use a /%d or larger, such as a /16", needed)
	} else {
		diags.Errorf(c.At("spec.networkCIDR"), "%s has no free room for %d more subnets", c.Spec.NetworkCIDR, len(main)+len(utility)).
			WithFix("use existing subnets, give each subnet a cidr, or add a range to the VPC")
	}
	return diags
}

func inZoneOrder(subnets []*Subnet) []*Subnet {
	slices.SortStableFunc(subnets, func(a, b *Subnet) int { return cmp.Compare(a.Zone, b.Zone) })
	return subnets
}

// assignGCERanges takes the first free blocks, in kops's sizes and order.
func (c *Cluster) assignGCERanges(taken []netip.Prefix) (diags Diagnostics) {
	s := &c.Spec
	// As in kops, no block starts at 10.0.0.0, which people tend to use by hand.
	taken = append(taken, netip.PrefixFrom(gceSpace.Addr(), 32), s.PodCIDR, s.ServiceClusterIPRange)
	assign := func(field *netip.Prefix, space netip.Prefix, length int, at Location) {
		if field.IsValid() {
			return
		}
		free := freeBlocks(space, length, 1, taken)
		if free == nil {
			diags.Errorf(at, "%s has no free /%d", space, length).WithFix("set this range yourself")
			return
		}
		*field, taken = free[0], append(taken, free[0])
	}
	subnetLength := 20
	if c.wantsAliasRanges() {
		space := cmp.Or(s.NonMasqueradeCIDR, gceSpace)
		assign(&s.PodCIDR, space, 14, c.At("spec.podCIDR"))
		assign(&s.ServiceClusterIPRange, space, 16, c.At("spec.serviceClusterIPRange"))
		subnetLength = 19
	} else {
		pods, services := s.overlayRanges()
		taken = append(taken, pods, services)
	}
	for i := range s.Subnets {
		if s.Subnets[i].ID == "" {
			assign(&s.Subnets[i].CIDR, gceSpace, subnetLength, c.At("spec.subnets[%d].cidr", i))
		}
	}
	return diags
}

// wantsAliasRanges is UsesAliasRanges for a spec that is not complete.
func (c *Cluster) wantsAliasRanges() bool {
	return c.Spec.CloudProvider == GCE && (c.UsesAliasRanges() || c.Spec.Networking == Networking{})
}
