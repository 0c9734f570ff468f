package awscompute

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/sim"
)

// reason is another service's refusal, as Auto Scaling passes it on.
func reason(err error) string {
	if refusal, ok := errors.AsType[*sim.Error](err); ok {
		return refusal.Message
	}
	return err.Error()
}

func (s *groupSettings) checkSizes() error {
	switch {
	case s.Min < 0 || s.Max < s.Min:
		return invalid("Max bound, %d, must be greater than or equal to min bound, %d, and neither negative", s.Max, s.Min)
	case s.Desired < s.Min || s.Desired > s.Max:
		return invalid("Desired capacity:%d must be between the specified min size:%d and max size:%d", s.Desired, s.Min, s.Max)
	}
	return nil
}

// changed returns the settings with those that were sent.
func (r *region) changed(s groupSettings, in *autoscaling.UpdateAutoScalingGroupInput) (groupSettings, error) {
	s.Min, s.Max = or(in.MinSize, s.Min), or(in.MaxSize, s.Max)
	s.Desired = or(in.DesiredCapacity, max(s.Min, min(s.Max, s.Desired)))
	update(&s.Cooldown, in.DefaultCooldown)
	update(&s.GracePeriod, in.HealthCheckGracePeriod)
	update(&s.Warmup, in.DefaultInstanceWarmup)
	update(&s.MaxLifetime, in.MaxInstanceLifetime)
	update(&s.HealthCheckType, in.HealthCheckType)
	update(&s.ProtectNew, in.NewInstancesProtectedFromScaleIn)
	update(&s.CapacityRebalance, in.CapacityRebalance)
	if len(in.TerminationPolicies) > 0 {
		s.TerminationPolicies = in.TerminationPolicies
	}
	if or(s.Warmup, 0) == -1 {
		s.Warmup = nil
	}
	if lifetime := or(s.MaxLifetime, 0); lifetime == 0 {
		s.MaxLifetime = nil
	} else if lifetime < 86400 || lifetime > 31536000 {
		return s, invalid("maxInstanceLifetime must be between 86400 and 31536000 seconds (inclusive)")
	}
	if err := cmp.Or(s.checkSizes(), r.changeSubnets(&s, in.VPCZoneIdentifier), r.changeTemplate(&s, in.LaunchTemplate, in.MixedInstancesPolicy)); err != nil {
		return s, err
	}
	if in.VPCZoneIdentifier == nil && in.LaunchTemplate == nil && in.MixedInstancesPolicy == nil {
		return s, nil
	}
	return s, r.dryRun(&s)
}

func (r *region) changeSubnets(s *groupSettings, list *string) error {
	if list == nil {
		return nil
	}
	subnets, err := r.subnets.getAll(each(strings.Split(*list, ","), strings.TrimSpace))
	if err != nil {
		return invalid("%s", reason(err))
	}
	if slices.ContainsFunc(subnets, func(other *subnet) bool { return other.vpcID != subnets[0].vpcID }) {
		return invalid("The specified subnets must all belong to the same VPC")
	}
	s.Subnets, s.Zones = each(subnets, idOf), unique(each(subnets, func(s *subnet) string { return s.zone }))
	return nil
}

func (r *region) changeTemplate(s *groupSettings, plain *types.LaunchTemplateSpecification, mixed *types.MixedInstancesPolicy) (err error) {
	switch {
	case plain != nil && mixed != nil:
		return invalid("Valid requests must contain either LaunchTemplate or MixedInstancesPolicy parameter.")
	case plain != nil:
		s.Mixed = nil
		s.Template, err = r.completeTemplate(plain)
		return err
	case mixed == nil:
		return nil
	}

	old := or(s.Mixed, types.MixedInstancesPolicy{})
	template, sent := or(old.LaunchTemplate, types.LaunchTemplate{}), or(mixed.LaunchTemplate, types.LaunchTemplate{})
	if sent.Overrides != nil {
		template.Overrides = sent.Overrides
	}
	if sent.LaunchTemplateSpecification != nil || template.LaunchTemplateSpecification == nil {
		if template.LaunchTemplateSpecification, err = r.completeTemplate(sent.LaunchTemplateSpecification); err != nil {
			return err
		}
	}
	distribution, err := changedDistribution(old.InstancesDistribution, or(mixed.InstancesDistribution, types.InstancesDistribution{}))
	s.Template, s.Mixed = nil, &types.MixedInstancesPolicy{LaunchTemplate: &template, InstancesDistribution: distribution}
	return err
}

func changedDistribution(old *types.InstancesDistribution, sent types.InstancesDistribution) (*types.InstancesDistribution, error) {
	d := or(old, types.InstancesDistribution{
		OnDemandAllocationStrategy: new("prioritized"), OnDemandBaseCapacity: new(int32(0)),
		OnDemandPercentageAboveBaseCapacity: new(int32(100)), SpotAllocationStrategy: new("lowest-price"),
	})
	update(&d.OnDemandAllocationStrategy, sent.OnDemandAllocationStrategy)
	update(&d.OnDemandBaseCapacity, sent.OnDemandBaseCapacity)
	update(&d.OnDemandPercentageAboveBaseCapacity, sent.OnDemandPercentageAboveBaseCapacity)
	update(&d.SpotAllocationStrategy, sent.SpotAllocationStrategy)
	d.SpotMaxPrice = optional(or(sent.SpotMaxPrice, str(d.SpotMaxPrice)))
	pools := or(sent.SpotInstancePools, or(d.SpotInstancePools, 2))
	d.SpotInstancePools = nil
	switch {
	case !slices.Contains([]string{"prioritized", "lowest-price"}, *d.OnDemandAllocationStrategy):
		return nil, invalid("OnDemandAllocationStrategy %q is not valid.", *d.OnDemandAllocationStrategy)
	case !slices.Contains([]string{"lowest-price", "capacity-optimized", "capacity-optimized-prioritized", "price-capacity-optimized"}, *d.SpotAllocationStrategy):
		return nil, invalid("SpotAllocationStrategy %q is not valid.", *d.SpotAllocationStrategy)
	case *d.OnDemandBaseCapacity < 0 || *d.OnDemandPercentageAboveBaseCapacity < 0 || *d.OnDemandPercentageAboveBaseCapacity > 100 || pools < 1 || pools > 20:
		return nil, invalid("The on-demand base cannot be negative, its percentage is 0 to 100, and there are 1 to 20 spot pools.")
	case *d.SpotAllocationStrategy == "lowest-price":
		d.SpotInstancePools = &pools
	case sent.SpotInstancePools != nil:
		return nil, invalid("SpotInstancePools option is only available with the lowest-price allocation strategy.")
	}
	return &d, nil
}

const badTemplate = "You must use a valid fully-formed launch template. %s"

func (r *region) completeTemplate(spec *types.LaunchTemplateSpecification) (*types.LaunchTemplateSpecification, error) {
	if spec == nil {
		return nil, invalid("A launch template must be specified.")
	}
	t, err := r.getTemplate(spec.LaunchTemplateId, spec.LaunchTemplateName)
	if err != nil {
		return nil, invalid(badTemplate, reason(err))
	}
	return &types.LaunchTemplateSpecification{LaunchTemplateId: &t.id, LaunchTemplateName: &t.name, Version: new(or(spec.Version, "$Default"))}, nil
}

// launchable returns the template's version as of now, and the types to try in
// order. An empty type is the template's own.
func (r *region) launchable(s *groupSettings) (*templateVersion, []ec2types.InstanceType, error) {
	spec, machines := s.Template, []ec2types.InstanceType{""}
	if s.Mixed != nil {
		spec = s.Mixed.LaunchTemplate.LaunchTemplateSpecification
		if overrides := s.Mixed.LaunchTemplate.Overrides; len(overrides) > 0 {
			machines = each(overrides, func(o types.LaunchTemplateOverrides) ec2types.InstanceType {
				return ec2types.InstanceType(str(o.InstanceType))
			})
		}
	}
	t, err := r.templates.get(spec.LaunchTemplateId)
	if err != nil {
		return nil, nil, err
	}
	version, err := t.version(*spec.Version)
	return version, machines, err
}

func (r *region) dryRun(s *groupSettings) error {
	version, machines, launchErr := r.launchable(s)
	first, subnetErr := r.subnets.get(&s.Subnets[0])
	if err := cmp.Or(launchErr, subnetErr); err != nil {
		return invalid(badTemplate, reason(err))
	}
	if s.Mixed != nil && version.data.InstanceMarketOptions != nil {
		return refuse("InvalidQueryParameter", "Incompatible launch template: a mixed instances policy cannot use a launch template that is set to request Spot Instances (InstanceMarketOptions).")
	}
	for i, machine := range machines {
		if slices.Contains(machines[:i], machine) {
			return invalid("Cannot add same instance type override more than once. Remove these duplicates from the request and try again: [%s]", machine)
		}
		if _, err := r.prepare(version.data, first, machine); err != nil {
			return invalid(badTemplate, reason(err))
		}
	}
	return nil
}
