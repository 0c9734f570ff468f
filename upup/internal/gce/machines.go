package gce

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	compute "google.golang.org/api/compute/v1"

	"github.com/slipway-k8s/slipway/pkg/api"
	"github.com/slipway-k8s/slipway/upup/internal/gce/model"
	"github.com/slipway-k8s/slipway/upup/internal/gce/tasks"
)

// catalog is what the cloud offers of the zones, machine types and images that the groups name.
type catalog struct {
	zones  []string
	types  map[string][]*compute.MachineType // by zone
	images map[string]*compute.Image         // by the user's name, and nil if there is none
}

func (c cloud) readCatalog(ctx context.Context, groups []*api.InstanceGroup) (*catalog, error) {
	types, images := map[string]bool{}, map[string]bool{}
	zones := map[string]bool{}
	for _, g := range groups {
		types[g.Spec.MachineType], images[g.Spec.Image] = true, true
		for _, zone := range g.Spec.Zones {
			zones[zone] = true
		}
	}
	var mu sync.Mutex // guards the maps below
	found := &catalog{types: map[string][]*compute.MachineType{}, images: map[string]*compute.Image{}}
	failures := map[string]error{} // by zone
	reads := []func() error{tasks.Fetch(ctx, &found.zones, c.client.Zones)}
	for zone := range zones {
		reads = append(reads, func() error {
			offered, err := c.client.MachineTypes(ctx, zone, slices.Sorted(maps.Keys(types)))
			mu.Lock()
			defer mu.Unlock()
			found.types[zone], failures[zone] = offered, err
			return nil
		})
	}
	for name := range images {
		reads = append(reads, func() error {
			image, err := c.findImage(ctx, name)
			mu.Lock()
			defer mu.Unlock()
			found.images[name] = image
			return err
		})
	}
	err := tasks.Together(reads...)
	// In a zone that does not exist, the zone is what is wrong.
	for _, zone := range found.zones {
		err = cmp.Or(err, failures[zone])
	}
	return found, err
}

var imageName = regexp.MustCompile(`^(?:(?:https://[^/]+/compute/v1/)?(?:projects/)?([-.:a-z0-9]+)/)?(?:global/images/)?(family/)?([a-z][-a-z0-9]{0,62})$`)

// findImage takes [PROJECT/]NAME, [PROJECT/]FAMILY, PROJECT/family/FAMILY or a URL.
func (c cloud) findImage(ctx context.Context, name string) (*compute.Image, error) {
	m := imageName.FindStringSubmatch(name)
	if m == nil {
		return nil, nil
	}
	return c.client.Image(ctx, cmp.Or(m[1], c.client.Project), m[3], m[2] != "")
}

func (c cloud) resolveMachines(ctx context.Context, m *model.Model, diags *api.Diagnostics) error {
	found, err := c.readCatalog(ctx, m.InstanceGroups)
	if err != nil {
		return err
	}
	if found.zones == nil {
		diags.Errorf(m.Cluster.At("spec.subnets[0].region"), "project %s has no region %s", c.client.Project, c.client.Region)
		return nil
	}
	m.Images = map[string]string{}
	for _, g := range m.InstanceGroups {
		found.checkZones(g, diags)
		image := found.images[g.Spec.Image]
		if image == nil {
			diags.Errorf(g.At("spec.image"), "no image or family %s exists", g.Spec.Image).WithFix("write PROJECT/NAME or PROJECT/FAMILY, such as debian-cloud/debian-13")
			continue
		}
		m.Images[g.Spec.Image] = tasks.ID(image.SelfLink)
		checkImage(g, image, diags)
		checkDisksAndEgress(m.Cluster, g, diags)
	}
	return nil
}

var architectures = map[string]api.Architecture{"X86_64": api.AMD64, "ARM64": api.ARM64}

func (found *catalog) checkZones(g *api.InstanceGroup, diags *api.Diagnostics) {
	for i, zone := range g.Spec.Zones {
		j := slices.IndexFunc(found.types[zone], func(t *compute.MachineType) bool { return t.Name == g.Spec.MachineType })
		switch {
		case !slices.Contains(found.zones, zone):
			diags.Errorf(g.At("spec.zones[%d]", i), "zone %s does not exist", zone).WithFix("choose from %s", strings.Join(found.zones, ", "))
		case j < 0:
			diags.Errorf(g.At("spec.machineType"), "zone %s has no machine type %s", zone, g.Spec.MachineType).
				WithFix("see gcloud compute machine-types list --zones %s", zone)
		case cmp.Or(architectures[found.types[zone][j].Architecture], g.Architecture()) != g.Architecture():
			diags.Errorf(g.At("spec.machineType"), "%s is not %s, as Slipway takes it to be", g.Spec.MachineType, g.Architecture())
		}
	}
}

var withoutCloudInit = regexp.MustCompile(`^(debian|rhel|rocky|centos)-`)

func checkImage(g *api.InstanceGroup, image *compute.Image, diags *api.Diagnostics) {
	s, architecture := &g.Spec, g.Architecture()
	if theirs := architectures[image.Architecture]; theirs != "" && theirs != architecture {
		diags.Errorf(g.At("spec.image"), "%s is for %s, and %s is %s", s.Image, theirs, s.MachineType, architecture).
			WithFix("remove the image to get the channel's, or name one for %s", architecture)
	}
	if int64(s.RootVolumeSize) < image.DiskSizeGb {
		diags.Errorf(g.At("spec.rootVolumeSize"), "%d GB is less than the %d GB of %s", s.RootVolumeSize, image.DiskSizeGb, s.Image)
	}
	if len(s.AdditionalUserData) > 0 && withoutCloudInit.MatchString(image.Name) {
		diags.Warnf(g.At("spec.additionalUserData"), "has no effect, because %s has no cloud-init", s.Image).WithFix("use hooks and fileAssets, or an Ubuntu image")
	}
}

// hyperdiskOnly matches the machine series that take no persistent disk.
var hyperdiskOnly = regexp.MustCompile(`^[a-z]4[a-z]?-`)

func checkDisksAndEgress(c *api.Cluster, g *api.InstanceGroup, diags *api.Diagnostics) {
	s := &g.Spec
	if hyperdiskOnly.MatchString(s.MachineType) && strings.HasPrefix(s.RootVolumeType, "pd-") {
		diags.Warnf(g.At("spec.rootVolumeType"), "GCE refuses %s disks for fourth-generation machine types such as %s", s.RootVolumeType, s.MachineType).
			WithFix("use hyperdisk-balanced, for etcd's volumes too")
	}
	if subnet := c.Subnet(s.Subnets[0]); !api.IsTrue(s.AssociatePublicIP) && subnet.ID == "" && subnet.Egress == "" && !model.HasNAT(*subnet) {
		diags.Warnf(g.At("spec.associatePublicIp"), "the machines have neither a public address nor a NAT, so they reach only Google's APIs").
			WithFix("set egress: nat on subnet %s", subnet.Name)
	}
}
