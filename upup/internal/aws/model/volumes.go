package model

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/pkg/api"
	"github.com/slipway-k8s/slipway/pkg/graph"
	"github.com/slipway-k8s/slipway/upup/internal/aws/tasks"
)

// addEtcdVolumes returns the volumes by the instance group that mounts them.
func (b *builder) addEtcdVolumes() map[string][]graph.Dependency {
	volumes := map[string][]graph.Dependency{}
	for _, cluster := range b.spec.EtcdClusters {
		var members []string
		for _, member := range cluster.Members {
			members = append(members, member.Name)
		}
		slices.Sort(members)
		for _, member := range cluster.Members {
			name := b.name(member.Name + ".etcd-" + cluster.Name)
			iops, throughput := performance(member.VolumeType, member.VolumeIOPS, member.VolumeThroughput)
			volumes[member.InstanceGroup] = append(volumes[member.InstanceGroup], graph.Add(b.Graph, name, tasks.Volume{
				Zone: b.Group(member.InstanceGroup).Spec.Zones[0],
				Size: member.VolumeSize, Type: member.VolumeType, IOPS: iops, Throughput: throughput,
				Encrypted: api.IsTrue(member.EncryptedVolume), KMSKey: member.KMSKeyID,
				Tags: b.tags(name, roleTags(api.RoleControlPlane), tasks.Tags{"k8s.io/etcd/" + cluster.Name: member.Name + "/" + strings.Join(members, ",")}),
			}))
		}
	}
	return volumes
}

// disks are the root volume and the further volumes of each of a group's machines.
func (b *builder) disks(g *api.InstanceGroup) []tasks.Disk {
	s := &g.Spec
	disks := []tasks.Disk{{
		Device: b.Images[g.Name].RootDevice, Size: s.RootVolumeSize, Type: s.RootVolumeType, IOPS: s.RootVolumeIOPS, Throughput: s.RootVolumeThroughput,
		Encrypted: api.IsTrue(s.RootVolumeEncryption), KMSKey: s.RootVolumeEncryptionKey, DeleteOnTermination: true,
	}}
	for i, v := range s.Volumes {
		if v.Device == disks[0].Device {
			b.diags.Errorf(g.At("spec.volumes[%d].device", i), "%s is the image's root device", v.Device).WithFix("use another, such as /dev/xvdd")
		}
		disks = append(disks, tasks.Disk{
			Device: v.Device, Size: v.Size, Type: v.Type, IOPS: v.IOPS, Throughput: v.Throughput,
			Encrypted: api.IsTrue(v.Encrypted), KMSKey: v.Key, DeleteOnTermination: api.IsTrue(v.DeleteOnTermination),
		})
	}
	for i, d := range disks {
		disks[i].IOPS, disks[i].Throughput = performance(d.Type, d.IOPS, d.Throughput)
	}
	return disks
}

// performance spells out gp3's baseline, so that taking a setting out of the spec returns to it.
func performance(volumeType string, iops, throughput int32) (int32, int32) {
	if volumeType != "gp3" {
		return iops, throughput
	}
	return cmp.Or(iops, 3000), cmp.Or(throughput, 125)
}
