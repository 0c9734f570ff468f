package rollout

import (
	"context"
	"slices"

	"github.com/Masterminds/semver/v3"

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
	seen := map[string]bool{"": true}
	for _, m := range machines {
		if seen[m.ConfigDigest] {
			continue
		}
		// A host that could not be set up has run no API server, so its upgrade can still be taken back.
		if role == api.RoleControlPlane && c.statuses(ctx, []*machine{m})[0].Phase == nodeconfig.Failed {
			continue
		}
		seen[m.ConfigDigest] = true
		config, err := read[struct {
			Node         struct{ KubeletVersion *semver.Version }
			ControlPlane struct{ Version *semver.Version }
		}](ctx, c.State.Store, nodeconfig.ConfigKey(nodeconfig.Role(role.Slug()), m.group.name, m.ConfigDigest))
		switch {
		case err != nil:
			return nil, err
		case config.ControlPlane.Version != nil:
			versions = append(versions, config.ControlPlane.Version)
		case config.Node.KubeletVersion != nil:
			versions = append(versions, config.Node.KubeletVersion)
		}
	}
	slices.SortFunc(versions, (*semver.Version).Compare)
	return versions, nil
}
