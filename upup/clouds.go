package upup

import (
	"context"
	"fmt"

	"github.com/slipway-k8s/slipway/pkg/api"
	"github.com/slipway-k8s/slipway/upup/internal/aws"
	"github.com/slipway-k8s/slipway/upup/internal/gce"
	"github.com/slipway-k8s/slipway/upup/internal/provider"
)

// clouds is the one place that names the providers.
var clouds = map[api.CloudProvider]func(context.Context, provider.Scope) (provider.Cloud, error){
	api.AWS: aws.Open,
	api.GCE: gce.Open,
}

func (c *Client) connect(ctx context.Context, cloud api.CloudProvider, scope provider.Scope) (provider.Cloud, error) {
	open := clouds[cloud]
	if open == nil {
		return nil, fmt.Errorf("the cloud %q is not supported", cloud)
	}
	scope.Transport = c.opts.Transport
	return open(ctx, scope)
}

// cloudOf connects to the place that a spec names. It makes no call.
func (c *Client) cloudOf(ctx context.Context, cluster *api.Cluster, uid string) (provider.Cloud, error) {
	return c.connect(ctx, cluster.Spec.CloudProvider, scopeOf(cluster, uid))
}

func scopeOf(cluster *api.Cluster, uid string) provider.Scope {
	return provider.Scope{Name: cluster.Name, UID: uid, Region: cluster.Region(), Project: cluster.Spec.Project}
}

// NetworkLookup reads existing networks in any cloud, for api.NewCluster and api.Pin.
func (c *Client) NetworkLookup() api.NetworkLookup { return networkLookup{c} }

type networkLookup struct{ client *Client }

func (l networkLookup) Subnets(ctx context.Context, scope api.NetworkScope, ids []string) ([]api.CloudSubnet, error) {
	cloud, err := l.client.connect(ctx, scope.Cloud, provider.Scope{Region: scope.Region, Project: scope.Project})
	if err != nil {
		return nil, err
	}
	return cloud.Subnets(ctx, scope, ids)
}

func (l networkLookup) Network(ctx context.Context, scope api.NetworkScope, id string) (*api.CloudNetwork, error) {
	cloud, err := l.client.connect(ctx, scope.Cloud, provider.Scope{Region: scope.Region, Project: scope.Project})
	if err != nil {
		return nil, err
	}
	return cloud.Network(ctx, scope, id)
}
