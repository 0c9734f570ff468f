package hosts_test

import (
	"slices"
	"testing"
)

// In both tests a host starts while the API cannot, so its kubelet never hears
// from an API server, and by itself would replace no static pod.

func TestQuorumIsLost(t *testing.T) {
	c := newCluster(t, "gce", "gce.example.com")
	c.up("--control-plane-count=3", "--node-count=1", "--networking=flannel")
	c.kubectl("create", "configmap", "saved")
	c.slipway("toolbox", "etcd", "backup")
	c.kubectl("create", "configmap", "unsaved")

	hosts := c.nodes(controlPlane)
	survivor, lost := hosts[0], hosts[1:]
	for _, host := range lost {
		c.destroyVolumes(host)
	}
	c.reboot(survivor)
	c.slipway("update", "cluster", "--yes")
	for _, host := range lost {
		c.slipway("delete", "instance", host, "--cloudonly", "--yes")
	}
	c.eventually("the survivor runs its old member", c.prints("etcd", enter, survivor, "pgrep", "-af", "^etcd .*:2380"))

	c.show("slipway", "toolbox", "etcd", "restore", "--yes")
	c.show("slipway", "toolbox", "etcd", "restore", "--etcd-cluster=events", "--yes")
	c.validate()
	c.kubectl("get", "configmap", "saved")
	c.check(equal(c.kubectl("get", "configmap", "unsaved", "--ignore-not-found"), ""))
	c.runsPods()
}

// TestLoneControlPlane also covers private subnets, and a cluster with no DNS.
func TestLoneControlPlane(t *testing.T) {
	c := newCluster(t, "aws", "private.k8s.local")
	c.up("--topology=private", "--node-count=1")
	c.kubectl("create", "configmap", "kept")
	host := c.nodes(controlPlane)[0]

	c.step("a flag that stops the API is mended by hand", func(c *cluster) {
		const manifest = "/files/etc/kubernetes/manifests/kube-apiserver.yaml"
		c.onHost(host, "sed -i s/--allow-privileged=/--mistyped=/ /var/lib/slipway/cluster"+manifest+"; nodeup start")
		c.reboot(host)
		c.eventually("the API server fails again", c.prints("unknown flag", enter, host, "sh", "-c",
			"find /var/log/pods/*kube-apiserver* -name '*.log' -newer /run/containerd/containerd.sock -exec cat {} +"))
		c.onHost(host, "nodeup render --out /root/fresh; nodeup start --cluster-dir /root/fresh")
		c.validate()
	})
	c.step("its host is lost", func(c *cluster) {
		c.slipway("delete", "instance", host, "--cloudonly", "--yes")
		c.eventually("the host has ended", func() error { return equal(slices.Contains(c.hosts(), host), false) })
		c.validate()
		c.kubectl("get", "configmap", "kept")
		c.runsPods()
	})
}
