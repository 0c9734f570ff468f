package tasks

import (
	"context"
	"errors"
	"net/http"
	"path"
	"regexp"
	"strings"

	compute "google.golang.org/api/compute/v1"
)

// Zones returns the zones of the cluster's region, and none if there is no such region.
func (c *Client) Zones(ctx context.Context) ([]string, error) {
	region, err := do(ctx, c, c.compute.Regions.Get(c.Project, c.Region))
	if err != nil {
		// An unknown region is an invalid value or not found, as is an unknown project.
		if e, ok := errors.AsType[*apiError](err); ok && strings.Contains(e.message, c.Region) && (IsNotFound(err) || e.status == http.StatusBadRequest) {
			return nil, nil
		}
		return nil, err
	}
	var zones []string
	for _, link := range region.Zones {
		zones = append(zones, path.Base(link))
	}
	return zones, nil
}

// MachineTypes returns those of the named machine types that a zone offers.
func (c *Client) MachineTypes(ctx context.Context, zone string, names []string) ([]*compute.MachineType, error) {
	var custom []*compute.MachineType
	var patterns []string
	for _, name := range names {
		if patterns = append(patterns, regexp.QuoteMeta(name)); !strings.Contains(name, "custom-") {
			continue
		}
		// No listing holds the custom ones.
		if t, err := do(ctx, c, c.compute.MachineTypes.Get(c.Project, zone, name)); err == nil {
			custom = append(custom, t)
		} else if !IsNotFound(err) {
			return nil, err
		}
	}
	listed, err := list(ctx, c, c.compute.MachineTypes.List(c.Project, zone).Filter(`name eq "`+strings.Join(patterns, "|")+`"`),
		func(p *compute.MachineTypeList) ([]*compute.MachineType, string) { return p.Items, p.NextPageToken })
	return append(listed, custom...), err
}

// Image returns the image with a name, else the newest of the family with that name, else nil.
func (c *Client) Image(ctx context.Context, project, name string, familyOnly bool) (*compute.Image, error) {
	if !familyOnly {
		if image, err := do(ctx, c, c.compute.Images.Get(project, name)); !IsNotFound(err) {
			return image, err
		}
	}
	image, err := do(ctx, c, c.compute.Images.GetFromFamily(project, name))
	return image, ignoreNotFound(err)
}

// AccountEmail returns the address of an existing service account, which may be
// given as "default", or "" if there is none.
func (c *Client) AccountEmail(ctx context.Context, account string) (string, error) {
	if account == "default" {
		project, err := do(ctx, c, c.compute.Projects.Get(c.Project))
		if err != nil {
			return "", err
		}
		return project.DefaultServiceAccount, nil
	}
	found, err := do(ctx, c, c.iam.Projects.ServiceAccounts.Get("projects/-/serviceAccounts/"+account))
	if err != nil {
		return "", ignoreNotFound(err)
	}
	return found.Email, nil
}
