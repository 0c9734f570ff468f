package awscompute

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/awswire"
	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/sim"
)

// autoScalingAPI lists the actions of Auto Scaling, and the parameters that
// each honours.
func (c *Cloud) autoScalingAPI() *awswire.Query {
	a := api{&awswire.Query{Version: "2011-01-01", Namespace: "http://autoscaling.amazonaws.com/doc/2011-01-01/", Limit: scalingLimit}, c}
	const (
		name     = "AutoScalingGroupName "
		pages    = " MaxRecords NextToken"
		settings = name + `MinSize MaxSize DesiredCapacity VPCZoneIdentifier LaunchTemplate TerminationPolicies
			MixedInstancesPolicy.InstancesDistribution MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification
			MixedInstancesPolicy.LaunchTemplate.Overrides.InstanceType DefaultCooldown DefaultInstanceWarmup MaxInstanceLifetime
			HealthCheckType HealthCheckGracePeriod NewInstancesProtectedFromScaleIn CapacityRebalance`
	)
	handle(a, (*region).createGroup, settings+" Tags TargetGroupARNs LoadBalancerNames")
	handle(a, (*region).updateGroup, settings)
	handle(a, (*region).describeGroups, "AutoScalingGroupNames Filters IncludeInstances"+pages)
	handle(a, (*region).deleteGroup, name+"ForceDelete")
	handle(a, (*region).setDesiredCapacity, name+"DesiredCapacity HonorCooldown")
	handle(a, (*region).suspendProcesses, name+"ScalingProcesses")
	handle(a, (*region).resumeProcesses, name+"ScalingProcesses")
	handle(a, (*region).enableMetrics, name+"Granularity Metrics")
	handle(a, (*region).disableMetrics, name+"Metrics")

	handle(a, (*region).attachTargetGroups, name+"TargetGroupARNs")
	handle(a, (*region).detachTargetGroups, name+"TargetGroupARNs")
	handle(a, (*region).attachClassics, name+"LoadBalancerNames")
	handle(a, (*region).detachClassics, name+"LoadBalancerNames")

	handle(a, (*region).createOrUpdateGroupTags, "Tags")
	handle(a, (*region).deleteGroupTags, "Tags")
	handle(a, (*region).describeGroupTags, "Filters"+pages)

	handle(a, (*region).describeMembers, "InstanceIds"+pages)
	handle(a, (*region).terminateMember, "InstanceId ShouldDecrementDesiredCapacity")
	handle(a, (*region).detachMembers, name+"InstanceIds ShouldDecrementDesiredCapacity")
	handle(a, (*region).setInstanceProtection, name+"InstanceIds ProtectedFromScaleIn")
	handle(a, (*region).describeActivities, name+pages)
	return a.Query
}

// scalingLimit is a guess, since AWS publishes no rates for Auto Scaling.
func scalingLimit(c *awswire.Call) sim.Limit {
	if awswire.IsRead(c.Action) {
		return sim.Limit{Key: "autoscaling read " + c.Region, Burst: 100, PerSecond: 20}
	}
	return sim.Limit{Key: "autoscaling write " + c.Region, Burst: 40, PerSecond: 10}
}

func (r *region) setDesiredCapacity(in *autoscaling.SetDesiredCapacityInput) (*autoscaling.SetDesiredCapacityOutput, error) {
	if isSet(in.HonorCooldown) {
		return nil, awswire.Unsupported("cooldowns")
	}
	_, err := r.updateGroup(&autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: in.AutoScalingGroupName, DesiredCapacity: in.DesiredCapacity})
	return &autoscaling.SetDesiredCapacityOutput{}, err
}

var (
	allProcesses = strings.Fields(`Launch Terminate AddToLoadBalancer AlarmNotification AZRebalance HealthCheck InstanceRefresh
		ReplaceUnhealthy ScheduledActions RemoveFromLoadBalancerLowPriority`)
	allMetrics = strings.Fields(`GroupMinSize GroupMaxSize GroupDesiredCapacity GroupInServiceInstances GroupPendingInstances
		GroupStandbyInstances GroupTerminatingInstances GroupTotalInstances GroupInServiceCapacity GroupPendingCapacity
		GroupStandbyCapacity GroupTerminatingCapacity GroupTotalCapacity WarmPoolDesiredCapacity WarmPoolWarmedCapacity
		WarmPoolPendingCapacity WarmPoolTerminatingCapacity WarmPoolTotalCapacity GroupAndWarmPoolDesiredCapacity
		GroupAndWarmPoolTotalCapacity`)
)

// toggle turns names in a set on or off. No names means all that are known.
func toggle(set *[]string, names, known []string, on bool) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return invalid("%q is not one of %s", name, strings.Join(known, ", "))
		}
	}
	*set = slices.DeleteFunc(slices.Clone(known), func(name string) bool {
		if len(names) == 0 || slices.Contains(names, name) {
			return !on
		}
		return !slices.Contains(*set, name)
	})
	return nil
}

// changeGroup applies a change, and lets the group act on it.
func (r *region) changeGroup(name *string, change func(*group) error) error {
	g, err := r.getGroup(name)
	if err != nil {
		return err
	}
	if err := change(g); err != nil {
		return err
	}
	r.reconcile(g)
	return nil
}

func (r *region) suspendProcesses(in *autoscaling.SuspendProcessesInput) (*autoscaling.SuspendProcessesOutput, error) {
	return &autoscaling.SuspendProcessesOutput{}, r.changeGroup(in.AutoScalingGroupName, func(g *group) error {
		return toggle(&g.suspended, in.ScalingProcesses, allProcesses, true)
	})
}

func (r *region) resumeProcesses(in *autoscaling.ResumeProcessesInput) (*autoscaling.ResumeProcessesOutput, error) {
	return &autoscaling.ResumeProcessesOutput{}, r.changeGroup(in.AutoScalingGroupName, func(g *group) error {
		return toggle(&g.suspended, in.ScalingProcesses, allProcesses, false)
	})
}

func (r *region) enableMetrics(in *autoscaling.EnableMetricsCollectionInput) (*autoscaling.EnableMetricsCollectionOutput, error) {
	return &autoscaling.EnableMetricsCollectionOutput{}, r.changeGroup(in.AutoScalingGroupName, func(g *group) error {
		if str(in.Granularity) != "1Minute" {
			return invalid("Specify a valid granularity: 1Minute")
		}
		return toggle(&g.metrics, in.Metrics, allMetrics, true)
	})
}

func (r *region) disableMetrics(in *autoscaling.DisableMetricsCollectionInput) (*autoscaling.DisableMetricsCollectionOutput, error) {
	return &autoscaling.DisableMetricsCollectionOutput{}, r.changeGroup(in.AutoScalingGroupName, func(g *group) error {
		return toggle(&g.metrics, in.Metrics, allMetrics, false)
	})
}

func (r *region) checkTargetGroups(g *group, arns []string) error {
	groups, err := r.targetGroups.getAll(arns)
	if err != nil {
		return invalid("One or more target groups not found. Provided Target Groups may not be valid. Please ensure they exist and try again.")
	}
	for _, t := range groups {
		if s := r.subnets.byID[g.Subnets[0]]; t.described.TargetType != "instance" || s != nil && s.vpcID != *t.described.VpcId {
			return invalid("The target group %s must have the target type 'instance', and be in the group's VPC.", t.id)
		}
	}
	return nil
}

func (r *region) checkClassics(names []string) error {
	if _, err := r.classics.getAll(names); err != nil {
		return invalid("Provided Load Balancers may not be valid. Please ensure they exist and try again.")
	}
	return nil
}

func checkBatch(items []string) error {
	if len(items) == 0 || len(items) > 10 {
		return invalid("A call attaches or detaches 1 to 10 target groups or load balancers.")
	}
	return nil
}

func detach(attached *[]string, items []string) error {
	if err := checkBatch(items); err != nil {
		return err
	}
	for _, item := range items {
		if !slices.Contains(*attached, item) {
			return invalid("Trying to remove %s, which is not part of the group.", item)
		}
	}
	*attached = slices.DeleteFunc(*attached, func(item string) bool { return slices.Contains(items, item) })
	return nil
}

func (r *region) attachTargetGroups(in *autoscaling.AttachLoadBalancerTargetGroupsInput) (*autoscaling.AttachLoadBalancerTargetGroupsOutput, error) {
	return &autoscaling.AttachLoadBalancerTargetGroupsOutput{}, r.changeGroup(in.AutoScalingGroupName, func(g *group) error {
		if err := cmp.Or(checkBatch(in.TargetGroupARNs), r.checkTargetGroups(g, in.TargetGroupARNs)); err != nil {
			return err
		}
		g.targetGroups = unique(append(g.targetGroups, in.TargetGroupARNs...))
		for _, m := range g.members {
			if m.state == "InService" {
				r.register(m, in.TargetGroupARNs)
			}
		}
		return nil
	})
}

func (r *region) detachTargetGroups(in *autoscaling.DetachLoadBalancerTargetGroupsInput) (*autoscaling.DetachLoadBalancerTargetGroupsOutput, error) {
	return &autoscaling.DetachLoadBalancerTargetGroupsOutput{}, r.changeGroup(in.AutoScalingGroupName, func(g *group) error {
		if err := detach(&g.targetGroups, in.TargetGroupARNs); err != nil {
			return err
		}
		for _, m := range g.members {
			r.deregister(m, in.TargetGroupARNs)
		}
		return nil
	})
}

func (r *region) attachClassics(in *autoscaling.AttachLoadBalancersInput) (*autoscaling.AttachLoadBalancersOutput, error) {
	return &autoscaling.AttachLoadBalancersOutput{}, r.changeGroup(in.AutoScalingGroupName, func(g *group) error {
		if err := cmp.Or(checkBatch(in.LoadBalancerNames), r.checkClassics(in.LoadBalancerNames)); err != nil {
			return err
		}
		g.classics = unique(append(g.classics, in.LoadBalancerNames...))
		return nil
	})
}

func (r *region) detachClassics(in *autoscaling.DetachLoadBalancersInput) (*autoscaling.DetachLoadBalancersOutput, error) {
	return &autoscaling.DetachLoadBalancersOutput{}, r.changeGroup(in.AutoScalingGroupName, func(g *group) error {
		return detach(&g.classics, in.LoadBalancerNames)
	})
}

func (g *group) scalingTags() []types.TagDescription {
	return each(g.tagKeys(), func(key string) types.TagDescription {
		return types.TagDescription{Key: &key, Value: new(g.tags[key]), PropagateAtLaunch: new(g.propagated[key]), ResourceId: &g.id, ResourceType: new("auto-scaling-group")}
	})
}

func (g *group) checkTags(tags []types.Tag) error {
	added := map[string]string{}
	for _, tag := range tags {
		added[str(tag.Key)] = str(tag.Value)
	}
	return scalingTagRules.check(g.tags, added)
}

func (g *group) setTags(tags []types.Tag) {
	for _, tag := range tags {
		g.tags[*tag.Key], g.propagated[*tag.Key] = str(tag.Value), or(tag.PropagateAtLaunch, true)
	}
}

func (r *region) tagsByGroup(tags []types.Tag) (map[*group][]types.Tag, error) {
	if len(tags) == 0 || len(tags) > 25 {
		return nil, invalid("A call takes 1 to 25 tags.")
	}
	byGroup := map[*group][]types.Tag{}
	for _, tag := range tags {
		if str(tag.ResourceType) != "auto-scaling-group" {
			return nil, invalid("Incomplete tags information: the resource type must be auto-scaling-group.")
		}
		g, err := r.getGroup(tag.ResourceId)
		if err != nil {
			return nil, err
		}
		byGroup[g] = append(byGroup[g], tag)
	}
	return byGroup, nil
}

func (r *region) createOrUpdateGroupTags(in *autoscaling.CreateOrUpdateTagsInput) (*autoscaling.CreateOrUpdateTagsOutput, error) {
	byGroup, err := r.tagsByGroup(in.Tags)
	if slices.ContainsFunc(in.Tags, func(tag types.Tag) bool { return tag.PropagateAtLaunch == nil }) {
		return nil, invalid("Incomplete tags information: PropagateAtLaunch is missing.")
	}
	for g, tags := range byGroup {
		err = cmp.Or(err, g.checkTags(tags))
	}
	if err != nil {
		return nil, err
	}
	for g, tags := range byGroup {
		g.setTags(tags)
	}
	return &autoscaling.CreateOrUpdateTagsOutput{}, nil
}

func (r *region) deleteGroupTags(in *autoscaling.DeleteTagsInput) (*autoscaling.DeleteTagsOutput, error) {
	byGroup, err := r.tagsByGroup(in.Tags)
	for g, tags := range byGroup {
		for _, tag := range tags {
			if key := str(tag.Key); or(tag.Value, g.tags[key]) == g.tags[key] {
				delete(g.tags, key)
				delete(g.propagated, key)
			}
		}
	}
	return &autoscaling.DeleteTagsOutput{}, err
}

func (r *region) describeGroupTags(in *autoscaling.DescribeTagsInput) (*autoscaling.DescribeTagsOutput, error) {
	var tags []types.TagDescription
	for _, g := range r.groups.where(r.groups.visible) {
		tags = append(tags, g.scalingTags()...)
	}
	tags, err := filtered(tags, asEC2Filters(in.Filters), func(tag types.TagDescription) attrs {
		return attrs{"auto-scaling-group": {str(tag.ResourceId)}, "key": {str(tag.Key)}, "value": {str(tag.Value)}, "propagate-at-launch": {boolText(isSet(tag.PropagateAtLaunch))}}
	})
	if err != nil {
		return nil, err
	}
	tags, next, err := pageOf(r, tags, scalingPages, in.MaxRecords, in.NextToken)
	return &autoscaling.DescribeTagsOutput{Tags: tags, NextToken: next}, err
}
