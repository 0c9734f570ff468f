package upup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/pkg/api"
	"github.com/slipway-k8s/slipway/pkg/graph"
	"github.com/slipway-k8s/slipway/upup/internal/provider"
)

// What a plan may destroy only if ApplyOptions.AllowLoss names it.
const (
	// LossEtcd is a volume that holds etcd's data.
	LossEtcd = provider.LossEtcd
	// LossNetwork is a network or subnet that instances are running in.
	LossNetwork = provider.LossNetwork
)

// CheckLossNames refuses a name that AllowLoss does not take.
func CheckLossNames(names []string) error {
	for _, name := range names {
		if name != LossEtcd && name != LossNetwork {
			return fmt.Errorf("--allow-loss: %q is neither %s nor %s", name, LossEtcd, LossNetwork)
		}
	}
	return nil
}

func checkLosses(plan *Plan, allowed []string) error {
	var diags api.Diagnostics
	for _, c := range plan.Changes {
		if c.Loss != "" && !slices.Contains(allowed, c.Loss) {
			diags.Errorf(api.Location{}, "the plan would %s %s, which loses %s; nothing was changed", c.Action, c.Address, c.Loss).
				WithFix("set the spec back, or accept the loss with --allow-loss %s", c.Loss)
		}
	}
	return diags.Err()
}

// checkAccount returns the credentials' account. In any other than the cluster's,
// an apply would build a second cluster, and a delete would forget the first.
func (r *record) checkAccount(ctx context.Context) (string, error) {
	account, err := r.cloud.Account(ctx)
	if err == nil && r.applied.Account != "" && account != r.applied.Account {
		err = fmt.Errorf("cluster %s is in account %s, but the credentials are for %s\n  fix: use credentials for %[2]s", r.Name, r.applied.Account, account)
	}
	return account, err
}

// checkPlacement refuses to move a cluster, since no listing would show what it left behind.
func checkPlacement(m, previous *api.Manifest) error {
	if previous == nil {
		return nil
	}
	var diags api.Diagnostics
	now, was := m.Cluster, previous.Cluster
	for _, place := range []struct{ what, field, was, now string }{
		{"cloud", "spec.cloudProvider", string(was.Spec.CloudProvider), string(now.Spec.CloudProvider)},
		{"project", "spec.project", was.Spec.Project, now.Spec.Project},
		{"region", "spec.subnets", was.Region(), now.Region()},
	} {
		if place.now != place.was {
			diags.Errorf(now.At("%s", place.field), "the cluster was built in the %s %s, and cannot move to %s", place.what, place.was, place.now).
				WithFix("set it back, or delete the cluster and create it anew")
			break
		}
	}
	return diags.Err()
}

// checkRanges refuses to renumber a cluster: its Services and nodes keep the addresses that they have.
func checkRanges(m, previous *api.Manifest) error {
	if previous == nil {
		return nil
	}
	var diags api.Diagnostics
	now, was := &m.Cluster.Spec, &previous.Cluster.Spec
	for _, r := range []struct {
		what, field string
		was, now    fmt.Stringer
	}{
		{"range of pods", "spec.podCIDR", was.PodCIDR, now.PodCIDR},
		{"range of services", "spec.serviceClusterIPRange", was.ServiceClusterIPRange, now.ServiceClusterIPRange},
		{"address of DNS", "spec.kubeDNS.serverIP", was.KubeDNS.ServerIP, now.KubeDNS.ServerIP},
	} {
		if r.now != r.was {
			diags.Errorf(m.Cluster.At("%s", r.field), "the %s cannot change once the cluster is built, here from %s to %s", r.what, r.was, r.now).
				WithFix("set it back, or delete the cluster and create it anew")
			break
		}
	}
	return diags.Err()
}

// checkEtcdMembers refuses to add or remove a member once etcd has a volume, since
// hosts bootstrap a membership but never change one.
func checkEtcdMembers(m, previous *api.Manifest, plan *graph.Plan) error {
	if previous == nil || !slices.ContainsFunc(plan.Found(), func(f graph.Found) bool { return f.Loss == LossEtcd }) {
		return nil
	}
	var diags api.Diagnostics
	if was, now := etcdMembers(previous), etcdMembers(m); was != now {
		diags.Errorf(m.Cluster.At("spec.etcdClusters"), "etcd's members cannot change, here from %s to %s", was, now).
			WithFix("set them back; for another number of members, build a new cluster and restore a backup")
	}
	return diags.Err()
}

// warnOfKeptEncryption covers a change that no plan shows: since an account can force
// encryption, an encrypted volume is never replaced for being so.
func warnOfKeptEncryption(m, previous *api.Manifest) (diags api.Diagnostics) {
	if previous == nil {
		return nil
	}
	encrypted := map[[2]string]bool{}
	for _, etcd := range previous.Cluster.Spec.EtcdClusters {
		for _, member := range etcd.Members {
			encrypted[[2]string{etcd.Name, member.Name}] = api.IsTrue(member.EncryptedVolume)
		}
	}
	for i, etcd := range m.Cluster.Spec.EtcdClusters {
		for j, member := range etcd.Members {
			if encrypted[[2]string{etcd.Name, member.Name}] && !api.IsTrue(member.EncryptedVolume) {
				diags.Warnf(m.Cluster.At("spec.etcdClusters[%d].etcdMembers[%d].encryptedVolume", i, j), "the member's volume stays encrypted: this holds only for one that is made anew")
			}
		}
	}
	return diags
}

func etcdMembers(m *api.Manifest) string {
	var names []string
	for _, etcd := range m.Cluster.Spec.EtcdClusters {
		for _, member := range etcd.Members {
			names = append(names, etcd.Name+"/"+member.Name)
		}
	}
	slices.Sort(names)
	return "[" + strings.Join(names, ", ") + "]"
}

func (r *record) checkUnprotected() error {
	var diags api.Diagnostics
	if cluster := r.spec.Manifest.Cluster; cluster.Spec.DeletionProtection {
		diags.Errorf(cluster.At("spec.deletionProtection"), "the cluster is protected from deletion").
			WithFix("run `slipway edit cluster %s --unset spec.deletionProtection` first", r.Name)
	}
	return diags.Err()
}
