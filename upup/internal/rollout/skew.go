package rollout

import (
	"context"
	"fmt"

	"github.com/Masterminds/semver/v3"

	"github.com/slipway-k8s/slipway/pkg/api"
	"github.com/slipway-k8s/slipway/pkg/nodeconfig"
)

// maxKubeletLag is how many minor versions a kubelet may be behind an API server.
const maxKubeletLag = 3

// Versions are the oldest and newest that a cluster's machines run. One is nil if
// no machine shows it.
type Versions struct {
	OldestServer, NewestServer, OldestKubelet *semver.Version
}

// Versions reads the configs that the machines booted with, and so needs no API.
func (c *Cluster) Versions(ctx context.Context) (running Versions, _ error) {
	v, err := c.look(ctx, false)
	if err != nil {
		return running, err
	}
	for _, g := range v.groups {
		machines := g.staying()
		if g.role == api.RoleControlPlane {
			// A host that could not be set up has run no API server, so an upgrade can still be taken back.
			statuses, all := c.statuses(ctx, machines), machines
			machines = nil
			for i, m := range all {
				if statuses[i].Phase != nodeconfig.Failed {
					machines = append(machines, m)
				}
			}
		}
		seen := map[string]bool{"": true}
		for _, m := range machines {
			if seen[m.ConfigDigest] {
				continue
			}
			seen[m.ConfigDigest] = true
			config, err := read[struct {
				Node         struct{ KubeletVersion *semver.Version }
				ControlPlane struct{ Version *semver.Version }
			}](ctx, c.State.Store, nodeconfig.ConfigKey(nodeconfig.Role(g.role.Slug()), g.name, m.ConfigDigest))
			if err != nil {
				return running, err
			}
			keepIf(&running.OldestServer, config.ControlPlane.Version, (*semver.Version).LessThan)
			keepIf(&running.NewestServer, config.ControlPlane.Version, (*semver.Version).GreaterThan)
			keepIf(&running.OldestKubelet, config.Node.KubeletVersion, (*semver.Version).LessThan)
		}
	}
	return running, nil
}

func keepIf(best **semver.Version, v *semver.Version, better func(a, b *semver.Version) bool) {
	if v != nil && (*best == nil || better(v, *best)) {
		*best = v
	}
}

// CheckServer says why the control plane may not go to a version.
func (v Versions) CheckServer(wanted *semver.Version) (problem, fix string) {
	switch {
	case v.OldestServer == nil:
	case wanted.Minor() < v.NewestServer.Minor():
		return fmt.Sprintf("the control plane runs %s, and Kubernetes cannot go down a minor version to %s", v.NewestServer, wanted),
			fmt.Sprintf("use a version of 1.%d", v.NewestServer.Minor())
	case wanted.Minor() > v.OldestServer.Minor()+1:
		return fmt.Sprintf("the control plane runs %s, and going to %s skips a minor version", v.OldestServer, wanted),
			fmt.Sprintf("upgrade to 1.%d first", v.OldestServer.Minor()+1)
	case v.OldestKubelet != nil && wanted.Minor() > v.OldestKubelet.Minor()+maxKubeletLag:
		return fmt.Sprintf("a kubelet runs %s, which is more than %d minor versions behind %s", v.OldestKubelet, maxKubeletLag, wanted),
			"replace the old nodes first, with `slipway rolling-update cluster`"
	}
	return "", ""
}

// Outruns reports whether a kubelet would be newer than an API server, as Kubernetes
// counts that: by minor version.
func (v Versions) Outruns(kubelet *semver.Version) bool {
	return v.OldestServer != nil && kubelet.Minor() > v.OldestServer.Minor()
}
