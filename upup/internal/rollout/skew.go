package rollout

import (
	"cmp"
	"context"
	"slices"

	"github.com/Masterminds/semver/v3"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/pkg/api"
	"github.com/slipway-k8s/slipway/pkg/nodeconfig"
)

// Versions returns the versions of Kubernetes that a role's machines run, oldest
// first. It reads the configs that they booted with, and so needs no API.
func (c *Cluster) Versions(ctx context.Context, role api.Role) (versions []*semver.Version, _ error) {
	v, err := c.look(ctx, false)
	if err != nil {
		return nil, err
	}
	var machines []*machine
	for _, g := range filter(v.groups, func(g *group) bool { return g.role == role }) {
		machines = append(machines, g.staying()...)
	}
	// A host that could not be set up has run no API server, so its upgrade can still be taken back.
	if role == api.RoleControlPlane {
		statuses := c.statuses(ctx, machines)
		machines = filter(machines, func(m *machine) bool { return statuses[slices.Index(machines, m)].Phase != nodeconfig.Failed })
	}
	var keys []string
	for _, m := range filter(machines, func(m *machine) bool { return m.ConfigDigest != "" }) {
		keys = append(keys, m.configKey())
	}
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))

	versions = make([]*semver.Version, len(keys))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, key := range keys {
		reads.Go(func() error {
			config, err := read[struct {
				Node         struct{ KubeletVersion *semver.Version }
				ControlPlane struct{ Version *semver.Version }
			}](ctx, c.State.Store, key)
			versions[i] = cmp.Or(config.ControlPlane.Version, config.Node.KubeletVersion)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	versions = filter(versions, func(v *semver.Version) bool { return v != nil })
	slices.SortFunc(versions, (*semver.Version).Compare)
	return versions, nil
}
