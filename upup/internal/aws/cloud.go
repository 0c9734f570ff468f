// Package aws is the provider for Amazon Web Services.
package aws

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/upup/internal/aws/client"
	"github.com/slipway-k8s/slipway/upup/internal/aws/tasks"
	"github.com/slipway-k8s/slipway/upup/internal/provider"
	"github.com/slipway-k8s/slipway/upup/internal/terraform"
)

type cloud struct{ *tasks.Cloud }

// Open connects to the scope's region. It makes no call but for credentials.
func Open(ctx context.Context, scope provider.Scope) (provider.Cloud, error) {
	c, err := client.New(ctx, scope.Region, scope.Transport)
	if err != nil {
		return nil, err
	}
	return cloud{&tasks.Cloud{Client: c, Cluster: scope.Name, UID: scope.UID, Transport: scope.Transport}}, nil
}

func (c cloud) Account(ctx context.Context) (string, error) {
	out, err := c.STS.GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return "", err
	}
	return aws.ToString(out.Account), nil
}

// CheckOwnership looks for the VPCs, groups, groups' instances and etcd volumes
// that are owned under the cluster's name without its UID.
func (c cloud) CheckOwnership(ctx context.Context) error {
	var (
		vpcs      []types.Vpc
		groups    []asgtypes.AutoScalingGroup
		instances []types.Instance
		volumes   []types.Volume
	)
	err := together(fetch(ctx, &vpcs, c.VPCs), fetch(ctx, &groups, c.Cloud.Groups), fetch(ctx, &instances, c.Instances), fetch(ctx, &volumes, c.Volumes))
	if err != nil {
		return err
	}
	var theirs []string
	check := func(what string, id *string, tags tasks.Tags) {
		if c.isNamesake(tags) {
			theirs = append(theirs, what+" "+aws.ToString(id))
		}
	}
	for _, vpc := range vpcs {
		check("VPC", vpc.VpcId, tasks.TagsOf(vpc.Tags))
	}
	for _, group := range groups {
		check("Auto Scaling group", group.AutoScalingGroupName, tasks.GroupTags(group))
	}
	for _, instance := range instances {
		if tags := tasks.TagsOf(instance.Tags); tags[tasks.TagGroupName] != "" {
			check("instance", instance.InstanceId, tags)
		}
	}
	for _, volume := range volumes {
		// Those of a cluster that was just deleted are listed for a while.
		gone := volume.State == types.VolumeStateDeleting || volume.State == types.VolumeStateDeleted
		if tags := tasks.TagsOf(volume.Tags); tags.HoldsEtcd() && !gone {
			check("etcd volume", volume.VolumeId, tags)
		}
	}
	if theirs == nil {
		return nil
	}
	return fmt.Errorf("another cluster named %s, perhaps one that kops runs, is in %s: %s is not ours; "+
		"nothing was touched, so choose another name or delete that cluster first", c.Cluster, c.Region, slices.Min(theirs))
}

func (c cloud) isNamesake(tags tasks.Tags) bool {
	return tags[tasks.ClusterTag(c.Cluster)] == "owned" && (c.UID == "" || tags[tasks.TagUID] != c.UID)
}

// together makes reads at once.
func together(reads ...func() error) error {
	var all errgroup.Group
	for _, read := range reads {
		all.Go(read)
	}
	return all.Wait()
}

// fetch is a read that keeps its result.
func fetch[T any](ctx context.Context, into *T, read func(context.Context) (T, error)) func() error {
	return func() (err error) {
		*into, err = read(ctx)
		return err
	}
}

// TerraformProvider implements [terraform.Cloud].
func (cloud) TerraformProvider(account, region string) terraform.Provider {
	settings := map[string]terraform.Expr{"region": terraform.String(region)}
	if account != "" {
		settings["allowed_account_ids"] = terraform.List(terraform.String(account))
	}
	return terraform.Provider{Name: "aws", Versions: "~> 6.0", Settings: settings}
}
