package hosts_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	compute "google.golang.org/api/compute/v1"

	"github.com/slipway-k8s/slipway/internal/connect"
)

func TestRestore(t *testing.T) {
	onEachCloud(t, func(c *cluster) {
		c.up("--node-count=1")
		c.kubectl("create", "configmap", "saved", "--from-literal=a=b")
		c.slipway("toolbox", "etcd", "backup")
		c.kubectl("create", "configmap", "unsaved")

		host := c.nodes(controlPlane)[0]
		c.destroyVolumes(host)
		c.slipway("update", "cluster", "--yes")
		c.show("slipway", "delete", "instance", host, "--cloudonly", "--yes")
		c.eventually("validate says what etcd waits for", func() error {
			output, _ := c.try("slipway", "validate", "cluster")
			return contains(output, "toolbox etcd restore")
		})
		c.show("slipway", "toolbox", "etcd", "restore", "--yes")
		c.show("slipway", "toolbox", "etcd", "restore", "--etcd-cluster=events", "--yes")
		c.validate()

		c.check(equal(c.get("{.data.a}", "configmap", "saved"), "b"))
		c.check(equal(c.kubectl("get", "configmap", "unsaved", "--ignore-not-found"), ""))
		c.runsPods()
	})
}

func (c *cluster) runsPods() {
	c.Helper()
	c.check(contains(c.kubectl("create", "job", "hello", "--image=busybox", "--", "echo"), "created"))
	c.kubectl("wait", "--for=condition=Complete", "--timeout=3m", "job/hello")
	c.kubectl("delete", "job", "hello")
}

// oneVolumeIsLost needs three members, and goes on to restore over all of them.
func oneVolumeIsLost(c *cluster) {
	host := c.nodes(controlPlane)[0]
	c.destroyVolumes(host)
	c.slipway("update", "cluster", "--yes")
	c.show("slipway", "delete", "instance", host, "--yes")
	c.slipway("toolbox", "etcd", "status")
	c.check(equal(c.get("{.data.written}", "configmap", "before"), "1.33.4"))

	c.slipway("toolbox", "etcd", "backup")
	c.kubectl("delete", "configmap", "before")
	c.show("slipway", "toolbox", "etcd", "restore", "--yes")
	c.validate()
	c.eventually("the deleted object is back", c.prints("1.33.4", "kubectl", "get", "configmap", "before", "-o", "yaml"))
	c.runsPods()
}

// destroyVolumes deletes the etcd volumes of a control-plane host, as a slip of the hand would.
func (c *cluster) destroyVolumes(host string) {
	c.Helper()
	// The agent would attach them again.
	c.onHost(host, "systemctl stop slipway-agent; rm /etc/kubernetes/manifests/etcd-*.yaml")
	c.eventually("etcd has stopped", func() error { return equal(c.onHost(host, "grep -lx etcd /proc/[0-9]*/comm || true"), "") })
	destroy := map[string]func(string) int{"aws": c.destroyEBSVolumes, "gce": c.destroyDisks}[c.cloud]
	c.check(equal(destroy(host), 2))
}

func (c *cluster) destroyEBSVolumes(host string) (destroyed int) {
	config, err := connect.AWS(c.Context(), "us-east-1", nil)
	c.check(err)
	client := ec2.NewFromConfig(config)
	attached, err := client.DescribeVolumes(c.Context(), &ec2.DescribeVolumesInput{Filters: []types.Filter{{Name: new("attachment.instance-id"), Values: []string{host}}}})
	c.check(err)
	for _, volume := range attached.Volumes {
		if *volume.Attachments[0].DeleteOnTermination {
			continue
		}
		_, err := client.DetachVolume(c.Context(), &ec2.DetachVolumeInput{VolumeId: volume.VolumeId, Force: new(true)})
		c.check(err)
		c.eventually("the volume is deleted", func() error {
			_, err := client.DeleteVolume(c.Context(), &ec2.DeleteVolumeInput{VolumeId: volume.VolumeId})
			return err
		})
		destroyed++
	}
	return destroyed
}

func (c *cluster) destroyDisks(host string) (destroyed int) {
	const project, zone = "sandbox", "us-central1-a"
	google, err := connect.NewGoogle(c.Context(), nil)
	c.check(err)
	client, err := compute.NewService(c.Context(), google.Options("compute/v1/")...)
	c.check(err)
	finish := func(op *compute.Operation, err error) {
		for err == nil && op.Status != "DONE" {
			op, err = client.ZoneOperations.Wait(project, zone, op.Name).Do()
		}
		if c.check(err); op.Error != nil {
			c.check(fmt.Errorf("%s: %s", op.OperationType, op.Error.Errors[0].Message))
		}
	}
	vm, err := client.Instances.Get(project, zone, host).Do()
	c.check(err)
	for _, disk := range vm.Disks {
		if strings.Contains(disk.Source, "-etcd-") {
			finish(client.Instances.DetachDisk(project, zone, host, disk.DeviceName).Do())
			finish(client.Disks.Delete(project, zone, path.Base(disk.Source)).Do())
			destroyed++
		}
	}
	return destroyed
}
