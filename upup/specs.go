package upup

import (
	"context"
	"fmt"

	"github.com/slipway-k8s/slipway/internal/featureflag"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/api"
	"github.com/slipway-k8s/slipway/pkg/store"
)

// Clusters returns the stored spec of every cluster, sorted by name.
func (c *Client) Clusters(ctx context.Context) ([]*api.Manifest, error) {
	specs, err := state.List(ctx, c.store)
	manifests := make([]*api.Manifest, len(specs))
	for i, spec := range specs {
		manifests[i] = spec.Manifest
	}
	return manifests, err
}

// Cluster returns a spec as the user wrote it. If there is none, the error
// matches store.ErrNotFound.
func (c *Client) Cluster(ctx context.Context, name string) (*api.Manifest, error) {
	_, spec, err := c.openSpec(ctx, name)
	if err != nil {
		return nil, err
	}
	return spec.Manifest, nil
}

// CompletedCluster returns a spec with its defaults filled in, as the next plan will see it.
func (c *Client) CompletedCluster(ctx context.Context, name string) (*api.Manifest, error) {
	cluster, spec, err := c.openSpec(ctx, name)
	if err != nil {
		return nil, err
	}
	opts, err := c.specOptions(ctx, cluster, spec.Manifest.Cluster.Spec.Channel)
	if err != nil {
		return nil, err
	}
	return api.Complete(spec.Manifest, opts), nil
}

// NewCluster generates the spec that options describe. Put checks and stores it.
func (c *Client) NewCluster(ctx context.Context, options api.ClusterOptions) (*api.Manifest, api.Diagnostics) {
	var diags api.Diagnostics
	channel, err := api.LoadChannel(ctx, options.Channel, c.opts.Transport)
	if err != nil {
		diags.Errorf(api.AtFlag("--channel"), "%v", err)
		return nil, diags
	}
	if location, err := store.ParseURL(c.store.URL()); err == nil {
		options.DefaultCloud = map[string]api.CloudProvider{"s3": api.AWS, "gs": api.GCE}[location.Scheme]
	}
	return api.NewCluster(ctx, options, channel, c.NetworkLookup())
}

// NewInstanceGroup generates a group for a stored cluster. Put checks and stores it.
func (c *Client) NewInstanceGroup(ctx context.Context, name string, options api.GroupOptions) (*api.InstanceGroup, api.Diagnostics, error) {
	m, err := c.Cluster(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	if m.Group(options.Name) != nil {
		return nil, nil, fmt.Errorf("cluster %s already has an instance group %q", name, options.Name)
	}
	channel, err := api.LoadChannel(ctx, m.Cluster.Spec.Channel, c.opts.Transport)
	if err != nil {
		return nil, nil, err
	}
	group, diags := api.NewInstanceGroup(m, options, channel)
	return group, diags.Warnings(), diags.Err()
}

func (c *Client) openSpec(ctx context.Context, name string) (*state.Cluster, *state.Spec, error) {
	cluster, err := state.Open(c.store, name)
	if err != nil {
		return nil, nil, err
	}
	spec, err := cluster.Spec(ctx)
	return cluster, spec, err
}

// specOptions is completion, for a caller that has not read the last apply.
func (c *Client) specOptions(ctx context.Context, cluster *state.Cluster, channel string) (api.Options, error) {
	applied, err := cluster.Applied(ctx)
	if err != nil {
		return api.Options{}, err
	}
	if applied == nil {
		return c.completion(ctx, channel, nil)
	}
	return c.completion(ctx, channel, applied.Manifest)
}

// completion gathers what completing and validating a spec depend on.
func (c *Client) completion(ctx context.Context, channel string, previous *api.Manifest) (opts api.Options, err error) {
	opts.Previous = previous
	if opts.Features, err = featureflag.FromEnv(); err != nil {
		return opts, err
	}
	opts.Channel, err = api.LoadChannel(ctx, channel, c.opts.Transport)
	return opts, err
}
