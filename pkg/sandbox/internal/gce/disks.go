package gce

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	compute "google.golang.org/api/compute/v1"
)

var diskTypes = []string{"pd-standard", "pd-balanced", "pd-ssd", "pd-extreme", "hyperdisk-balanced", "hyperdisk-extreme", "hyperdisk-throughput"}

func (c *Cloud) serveDisks() {
	disks := serve(c, kind[compute.Disk]{
		scope: zonal, collection: "disks", aggregated: true,
		mutable: []string{"provisionedIops", "provisionedThroughput"}, patchMethod: "update",
		prepare: func(r *request, d, old *compute.Disk) error {
			d.Type = cmp.Or(d.Type, r.scope()+"/diskTypes/pd-standard")
			if typ := expand(r.project.id, d.Type); scopeOf(typ) != r.scope() {
				return invalidField("type", d.Type, "Must be the URL of a disk type in the disk's zone.")
			}
			d.Type, d.Status, d.SizeGb = linkPrefix+expand(r.project.id, d.Type), "READY", cmp.Or(d.SizeGb, 500)
			if old == nil && len(d.Labels) > 0 {
				if err := c.authorize(r, "compute.disks.setLabels", r.scope()); err != nil {
					return err
				}
			}
			if key := d.DiskEncryptionKey; old == nil && key != nil && key.KmsKeyName != "" {
				if c.keys[key.KmsKeyName] == nil {
					return notFound(key.KmsKeyName)
				}
				key.KmsKeyName += "/cryptoKeyVersions/1"
			}
			return cmp.Or(checkLabels(d.Labels), checkDisk(path.Base(d.Type), d.SizeGb, d.ProvisionedIops, d.ProvisionedThroughput))
		},
	})
	action(disks, "resize", "resize", func(_ *request, d *compute.Disk, in *compute.DisksResizeRequest) error {
		if in.SizeGb <= d.SizeGb {
			return invalidField("sizeGb", in.SizeGb, fmt.Sprintf("Must be larger than the current size, %d.", d.SizeGb))
		}
		d.SizeGb = in.SizeGb
		return nil
	})
}

func checkDisk(diskType string, size, iops, throughput int64) error {
	hyper := strings.HasPrefix(diskType, "hyperdisk-")
	switch {
	case !slices.Contains(diskTypes, diskType):
		return invalidField("type", diskType, "Unknown disk type.")
	case size < 1 || size > 65536:
		return invalidField("sizeGb", size, "Must be between 1 and 65536.")
	case iops != 0 && !hyper && diskType != "pd-extreme", throughput != 0 && !hyper:
		return invalidField("type", diskType, "IOPS and throughput cannot be provisioned for this type.")
	}
	return nil
}

func (c *Cloud) attachDisk(r *request, vm *compute.Instance, in *compute.AttachedDisk) error {
	d, err := resolve[compute.Disk](c, r, "source", &in.Source, "use")
	if err != nil {
		return err
	}
	if err := c.authorizeActAs(r, vm.ServiceAccounts); err != nil {
		return err
	}
	if d.Zone != vm.Zone {
		return invalidField("source", in.Source, "The disk must be in the instance's zone.")
	}
	if err := c.checkUnused(pathOf(d.SelfLink)); err != nil {
		return err
	}
	if slices.ContainsFunc(vm.Disks, func(other *compute.AttachedDisk) bool { return other.DeviceName == in.DeviceName }) {
		return invalidField("deviceName", in.DeviceName, "The device name is in use.")
	}
	c.attach(vm, d, in)
	return nil
}

func (c *Cloud) attach(vm *compute.Instance, d *compute.Disk, as *compute.AttachedDisk) {
	as.Kind, as.Source, as.DiskSizeGb, as.InitializeParams = "compute#attachedDisk", d.SelfLink, d.SizeGb, nil
	as.Index = int64(len(vm.Disks))
	as.DeviceName = cmp.Or(as.DeviceName, fmt.Sprintf("persistent-disk-%d", as.Index))
	as.Mode, as.Type, as.Interface = cmp.Or(as.Mode, "READ_WRITE"), "PERSISTENT", cmp.Or(as.Interface, "SCSI")
	vm.Disks = append(vm.Disks, as)
	d.Users, d.LastAttachTimestamp = []string{vm.SelfLink}, c.timestamp()
}

func (c *Cloud) detachDisk(r *request, vm *compute.Instance, _ *struct{}) error {
	name := r.query.Get("deviceName")
	i := slices.IndexFunc(vm.Disks, func(d *compute.AttachedDisk) bool { return d.DeviceName == name })
	if i < 0 || vm.Disks[i].Boot {
		return invalid("No attached data disk found with device name '%s'.", name)
	}
	d := at[compute.Disk](c, vm.Disks[i].Source)
	d.Users, d.LastDetachTimestamp = nil, c.timestamp()
	vm.Disks = slices.Delete(vm.Disks, i, i+1)
	return nil
}
