package api

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"regexp"
	"slices"
)

// The methods in this file derive values from a completed spec, so that each has one source.

// InternalAPIName is the name that machines and kubeconfigs verify in the API's certificate.
func (c *Cluster) InternalAPIName() string { return "api.internal." + c.Name }

// APIServiceIP is the address of the kubernetes Service.
func (c *Cluster) APIServiceIP() netip.Addr { return nthAddress(c.Spec.ServiceClusterIPRange, 1) }

// NodeCIDRMaskSize is the prefix length of each node's pod range.
func (c *Cluster) NodeCIDRMaskSize() int {
	var alias int32
	if gce := c.Spec.Networking.GCE; gce != nil {
		alias = cmp.Or(gce.NodeCIDRMaskSize, c.Spec.GCE.NodeCIDRMaskSize)
	}
	return cmp.Or(int(alias), c.Spec.KubeControllerManager.Int("nodeCIDRMaskSize"), defaultNodeMask)
}

const defaultNodeMask = 24

// UsesAliasRanges reports whether pods get alias IP ranges of a GCE subnet.
func (c *Cluster) UsesAliasRanges() bool { return c.Spec.Networking.GCE != nil }

// UsesKubeProxy reports whether kube-proxy runs.
func (c *Cluster) UsesKubeProxy() bool { return c.Spec.KubeProxy["enabled"] != false }

// Region is the region of the cluster's subnets.
func (c *Cluster) Region() string {
	for _, s := range c.Spec.Subnets {
		if region := cmp.Or(s.Region, RegionOfZone(s.Zone)); region != "" {
			return region
		}
	}
	return ""
}

// Subnet returns the named subnet, or nil.
func (c *Cluster) Subnet(name string) *Subnet {
	if i := slices.IndexFunc(c.Spec.Subnets, func(s Subnet) bool { return s.Name == name }); i >= 0 {
		return &c.Spec.Subnets[i]
	}
	return nil
}

// Zones lists, in order, the zones of the cluster's subnets and groups. The spec need not be complete.
func (m *Manifest) Zones() []string {
	var zones []string
	for _, s := range m.Cluster.Spec.Subnets {
		if s.Zone != "" {
			zones = append(zones, s.Zone)
		}
	}
	for _, g := range m.InstanceGroups {
		zones = append(zones, g.Spec.Zones...)
	}
	slices.Sort(zones)
	return slices.Compact(zones)
}

// Architecture is that of the group's machine type, going by its name.
func (g *InstanceGroup) Architecture() Architecture { return MachineArchitecture(g.Spec.MachineType) }

var (
	// Local Zones and Wavelength Zones add to their region's name: us-west-2-lax-1a.
	awsZone   = regexp.MustCompile(`^([a-z]+(?:-[a-z]+)+-\d+)(?:[a-z]|-[a-z0-9-]+)$`)
	gceZone   = regexp.MustCompile(`^([a-z]+-[a-z]+\d+)-(?:[a-z]|ai\d[a-z])$`)
	awsRegion = regexp.MustCompile(`^[a-z]+(?:-[a-z]+)+-\d+$`)
	gceRegion = regexp.MustCompile(`^[a-z]+-[a-z]+\d+$`)
)

// RegionOfZone returns the region of an AWS or GCE zone, or "" if that is no zone's name.
func RegionOfZone(zone string) string {
	for _, form := range []*regexp.Regexp{awsZone, gceZone} {
		if match := form.FindStringSubmatch(zone); match != nil {
			return match[1]
		}
	}
	return ""
}

// CloudOfZone returns the cloud that names its zones or regions this way, or "".
func CloudOfZone(zone string) CloudProvider {
	switch {
	case awsZone.MatchString(zone), awsRegion.MatchString(zone):
		return AWS
	case gceZone.MatchString(zone), gceRegion.MatchString(zone):
		return GCE
	}
	return ""
}

// nthAddress counts from the start of an IPv4 range. For any other range, the result is not valid.
func nthAddress(p netip.Prefix, n uint32) netip.Addr {
	if !p.Addr().Is4() {
		return netip.Addr{}
	}
	bytes := p.Masked().Addr().As4()
	binary.BigEndian.PutUint32(bytes[:], binary.BigEndian.Uint32(bytes[:])+n)
	return netip.AddrFrom4(bytes)
}
