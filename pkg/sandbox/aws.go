package sandbox

import (
	"fmt"

	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/awscompute"
)

type (
	// AWSRegion is what an account already holds in one region.
	AWSRegion = awscompute.Region
	// AWSNetwork is a VPC with DNS host names and an internet gateway.
	AWSNetwork = awscompute.Network
	// AWSSubnet is a subnet with a route table of its own.
	AWSSubnet = awscompute.Subnet
	// AWSImage is a machine image.
	AWSImage = awscompute.Image
	// AWSInstance is a copy of an instance's state.
	AWSInstance = awscompute.Instance
)

// AWSInstances returns the instances of all regions that have not ended.
func (s *Sandbox) AWSInstances() (all []AWSInstance) {
	s.world.Locked(func() { all = s.compute.Instances() })
	return all
}

// SeedAWS adds a region if the sandbox lacks it, and resources with chosen ids.
// They are visible at once, and the log of calls does not show them.
func (s *Sandbox) SeedAWS(region AWSRegion) (err error) {
	s.world.Locked(func() { err = s.compute.Seed(region) })
	if err != nil {
		return fmt.Errorf("seeding the sandbox's region %q: %w", region.Name, err)
	}
	return nil
}
