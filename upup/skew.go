package upup

import (
	"context"

	"github.com/Masterminds/semver/v3"

	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/api"
)

// maxKubeletLag is how many minor versions a kubelet may be behind an API server.
const maxKubeletLag = 3

// checkSkew keeps an update within Kubernetes' version skew policy, which counts
// minor versions. It goes by what the machines run, and not by the last apply.
func (u *update) checkSkew(ctx context.Context, opts PlanOptions, applying bool) error {
	running := u.asRunning()
	servers, err := running.Versions(ctx, api.RoleControlPlane)
	if err != nil || len(servers) == 0 {
		return err
	}
	wanted, err := semver.NewVersion(u.manifest.Cluster.Spec.KubernetesVersion)
	if err != nil {
		return err
	}
	var diags api.Diagnostics
	at, oldest, newest := u.manifest.Cluster.At("spec.kubernetesVersion"), servers[0], servers[len(servers)-1]
	switch {
	case wanted.Minor() < newest.Minor():
		diags.Errorf(at, "the control plane runs %s, and Kubernetes cannot go down a minor version to %s", newest, wanted).
			WithFix("use a version of 1.%d", newest.Minor())
	case wanted.Minor() > oldest.Minor()+1:
		diags.Errorf(at, "the control plane runs %s, and going to %s skips a minor version", oldest, wanted).
			WithFix("upgrade to 1.%d first", oldest.Minor()+1)
	case wanted.Minor() > oldest.Minor():
		kubelets, err := running.Versions(ctx, api.RoleNode)
		if err != nil {
			return err
		}
		if len(kubelets) > 0 && wanted.Minor() > kubelets[0].Minor()+maxKubeletLag {
			diags.Errorf(at, "a kubelet runs %s, which is more than %d minor versions behind %s", kubelets[0], maxKubeletLag, wanted).
				WithFix("replace the old nodes first")
		} else if !opts.staged {
			u.checkKubelets(&diags, oldest, applying)
		}
	}
	return u.note(diags)
}

// checkKubelets sees to it that a group, which may launch a machine at any time,
// has no kubelet in its template that is newer than an API server.
func (u *update) checkKubelets(diags *api.Diagnostics, server *semver.Version, applying bool) {
	report := diags.Warnf
	if applying {
		report = diags.Errorf
	}
	for _, g := range u.manifest.GroupsWithRole(api.RoleNode) {
		kubelet, err := semver.NewVersion(u.hosts.Configs[g.Name].Node.KubeletVersion)
		if err == nil && kubelet.Minor() > server.Minor() {
			problem := report(u.manifest.Cluster.At("spec.kubernetesVersion"), "group %s would launch kubelet %s, while an API server still runs %s", g.Name, kubelet, server)
			if u.applied.Target == state.TargetTerraform {
				problem.WithFix("set each group of workers' spec.kubeletVersion to %s until the control plane has been rolled", server)
			} else {
				problem.WithFix("run `slipway reconcile cluster %s --yes`, which replaces the control plane first", u.Name)
			}
			return
		}
	}
}
