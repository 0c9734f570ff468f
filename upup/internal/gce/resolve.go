package gce

import (
	"context"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/pkg/api"
	"github.com/slipway-k8s/slipway/pkg/graph"
	"github.com/slipway-k8s/slipway/upup/internal/gce/model"
	"github.com/slipway-k8s/slipway/upup/internal/gce/tasks"
	"github.com/slipway-k8s/slipway/upup/internal/gcename"
	"github.com/slipway-k8s/slipway/upup/internal/provider"
)

// Resolve makes all its look-ups at once. Each has its own diagnostics and its own part of the model.
func (c cloud) Resolve(ctx context.Context, m *api.Manifest) (provider.Model, api.Diagnostics, error) {
	resolved := &model.Model{Manifest: m, UID: c.client.UID}
	steps := []func(context.Context, *model.Model, *api.Diagnostics) error{
		checkNames, c.checkNetwork, c.resolveMachines, c.resolveAccount, c.resolveDNSZone, c.resolveSizes,
	}
	diags := make([]api.Diagnostics, len(steps))
	var reads []func() error
	for i, step := range steps {
		reads = append(reads, func() error { return step(ctx, resolved, &diags[i]) })
	}
	err := tasks.Together(reads...)
	return resolved, slices.Concat(diags...), err
}

var (
	resourceName = regexp.MustCompile(`^[a-z]([-a-z0-9]*[a-z0-9])?$`)
	labelValue   = regexp.MustCompile(`^[-_a-z0-9]{1,63}$`)
)

// checkNames refuses the names that cannot be made to fit GCE's rules.
func checkNames(_ context.Context, m *model.Model, diags *api.Diagnostics) error {
	c := m.Cluster
	const fix = "use lower-case letters, digits and hyphens, and start with a letter"
	if !resourceName.MatchString(gcename.Cluster(c.Name)) {
		diags.Errorf(c.At("metadata.name"), "GCE's resources cannot be named after %q", c.Name).WithFix(fix)
	}
	for i, s := range c.Spec.Subnets {
		if !resourceName.MatchString(gcename.Subnet(c.Name, s)) {
			diags.Errorf(c.At("spec.subnets[%d]", i), "a subnetwork cannot be named %q", gcename.Subnet(c.Name, s)).WithFix(fix)
		}
	}
	for i, etcd := range c.Spec.EtcdClusters {
		for j, member := range etcd.Members {
			if !labelValue.MatchString(member.Name) || strings.Contains(member.Name, "_") {
				diags.Errorf(c.At("spec.etcdClusters[%d].etcdMembers[%d].name", i, j), "a disk cannot be named after %q", member.Name).WithFix(fix)
			}
		}
	}
	return nil
}

// checkNetwork refuses ranges that would collide with those of a network that exists.
func (c cloud) checkNetwork(ctx context.Context, m *model.Model, diags *api.Diagnostics) error {
	cluster, spec := m.Cluster, &m.Cluster.Spec
	if *diags = api.CheckNetwork(ctx, cluster, c); spec.NetworkID == "" || diags.HasErrors() {
		return nil
	}
	network := model.SharedNetwork(spec.Project, spec.NetworkID)
	subnets, err := c.client.Subnetworks(ctx, tasks.ProjectOf(network))
	refuseOverlap := func(ours netip.Prefix, at api.Location) {
		for _, s := range subnets {
			if tasks.ID(s.Network) != network || c.client.IsOurs(s.Description) {
				continue
			}
			ranges := []string{s.IpCidrRange}
			for _, r := range s.SecondaryIpRanges {
				if r.RangeName != tasks.PodRange(cluster.Name) && r.RangeName != tasks.ServiceRange(cluster.Name) {
					ranges = append(ranges, r.IpCidrRange)
				}
			}
			for _, text := range ranges {
				if theirs, err := netip.ParsePrefix(text); err == nil && theirs.Overlaps(ours) {
					diags.Errorf(at, "%s overlaps %s of subnetwork %s", ours, theirs, s.Name).WithFix("choose a range that is free in %s", spec.NetworkID)
				}
			}
		}
	}
	for i, s := range spec.Subnets {
		if s.ID == "" {
			refuseOverlap(s.CIDR, cluster.At("spec.subnets[%d].cidr", i))
		}
	}
	if cluster.UsesAliasRanges() {
		refuseOverlap(spec.PodCIDR, cluster.At("spec.podCIDR"))
		refuseOverlap(spec.ServiceClusterIPRange, cluster.At("spec.serviceClusterIPRange"))
	}
	if tasks.ProjectOf(network) != spec.Project && spec.CloudConfig.GCEServiceAccount == "" {
		diags.Warnf(cluster.At("spec.networkID"), "the control plane's service account gets no role in the host project").
			WithFix("grant it roles/compute.networkUser there, and roles/compute.securityAdmin for the firewall rules of Services")
	}
	return err
}

func (c cloud) resolveAccount(ctx context.Context, m *model.Model, diags *api.Diagnostics) (err error) {
	name, at := m.Cluster.Spec.CloudConfig.GCEServiceAccount, m.Cluster.At("spec.cloudConfig.gceServiceAccount")
	if name == "" {
		return nil
	}
	if name == "default" || strings.Contains(name, "@") {
		if m.Account, err = c.client.AccountEmail(ctx, name); err != nil {
			return err
		}
	}
	if m.Account == "" {
		diags.Errorf(at, "service account %s does not exist", name).WithFix("give an account's email address, or default")
		return nil
	}
	diags.Warnf(at, "all machines share %s, so a worker can read the CA's keys, and Slipway grants it no role in the project", m.Account).
		WithFix("remove the field to get an account with least privilege for each role")
	return nil
}

func (c cloud) resolveSizes(ctx context.Context, m *model.Model, _ *api.Diagnostics) error {
	groups, err := c.client.ManagedGroups(ctx)
	m.Sizes = map[string]int64{}
	for _, g := range groups {
		if g.Owner == graph.Managed {
			m.Sizes[g.Name] = g.State.TargetSize
		}
	}
	return err
}
