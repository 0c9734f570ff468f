package model

import (
	"cmp"
	"slices"

	"github.com/slipway-k8s/slipway/pkg/api"
	"github.com/slipway-k8s/slipway/pkg/graph"
	"github.com/slipway-k8s/slipway/upup/internal/aws/tasks"
	"github.com/slipway-k8s/slipway/upup/internal/provider"
)

func (b *builder) addGroups(endpoints provider.Endpoints) {
	keyPair, volumes := b.addKeyPair(), b.addEtcdVolumes()
	for _, g := range b.InstanceGroups {
		s, name := &g.Spec, GroupName(b.Cluster.Name, g)
		tags := b.tags(name, s.CloudLabels, roleTags(s.Role), tasks.Tags{api.GroupLabel: g.Name})

		machine := b.machine(g, tags, endpoints)
		machine.KeyPair = keyPair
		// A template is of no use without its objects, and its digests keep them from being pruned.
		template := graph.Add(b.Graph, fit(name, maxTemplateName), tasks.LaunchTemplate{Machine: machine, Tags: tags}, b.hosts.Groups[g.Name].Objects...)

		group := tasks.AutoScalingGroup{
			Template: template, Version: tasks.VersionOf(template), Mix: instanceMix(s),
			MinSize: *s.MinSize, MaxSize: *s.MaxSize,
			TargetGroups:       slices.Clone(b.targets[s.Role]),
			CapacityRebalance:  s.CapacityRebalance,
			ProtectFromScaleIn: s.InstanceProtection,
			MaxLifetimeSeconds: int32(s.MaxInstanceLifetime.Seconds()),
			SuspendedProcesses: slices.Compact(slices.Sorted(slices.Values(s.SuspendProcesses))),
			Tags:               b.tags(name, tags, b.autoscalerHints(g)),
		}
		for _, lb := range s.ExternalLoadBalancers {
			if lb.TargetGroupARN != "" {
				group.TargetGroups = append(group.TargetGroups, graph.Existing[tasks.TargetGroup](lb.TargetGroupARN))
			} else {
				group.ClassicLoadBalancers = append(group.ClassicLoadBalancers, lb.LoadBalancerName)
			}
		}
		toBoot := slices.Concat(b.firewallOf(g).rules, volumes[g.Name])
		for _, subnet := range s.Subnets {
			group.Subnets = append(group.Subnets, b.subnets[subnet])
			toBoot = append(toBoot, b.wayOut[subnet]...)
		}
		// An instance gets the tags of both its group and its template.
		if n := len(group.Tags) + len(machine.InstanceTags) - len(tags); n > maxTags {
			b.diags.Errorf(g.At("spec.cloudLabels"), "the machines would have %d tags with Slipway's own and one for each node label and taint, and AWS takes %d", n, maxTags)
		}
		graph.Add(b.Graph, name, group, toBoot...)
	}
}

func roleTags(role api.Role) tasks.Tags {
	tags := tasks.Tags{TagRole + role.Slug(): "1"}
	if role == api.RoleControlPlane {
		tags[TagRole+"master"] = "1"
	}
	return tags
}

// autoscalerHints tell cluster-autoscaler what the nodes of an empty group would be like.
func (b *builder) autoscalerHints(g *api.InstanceGroup) tasks.Tags {
	if g.Spec.Role != api.RoleNode {
		return nil
	}
	hints := tasks.Tags{}
	add := func(kind, key, value string) {
		if tag := "k8s.io/cluster-autoscaler/node-template/" + kind + "/" + key; len(tag) <= maxTagKey {
			hints[tag] = value
		}
	}
	for key, value := range g.Spec.NodeLabels {
		add("label", key, value)
	}
	for _, text := range g.Spec.Taints {
		taint := api.ParseTaint(text)
		add("taint", taint.Key, taint.Value+":"+taint.Effect)
	}
	return hints
}

func instanceMix(s *api.InstanceGroupSpec) *tasks.InstanceMix {
	p := s.MixedInstancesPolicy
	if p == nil {
		return nil
	}
	onDemand := int32(100)
	if s.MaxPrice != "" {
		onDemand = 0 // a price asks for spot instances
	}
	mix := &tasks.InstanceMix{
		Types:             MachineTypes(s),
		OnDemandBase:      *cmp.Or(p.OnDemandBase, new(int32(0))),
		OnDemandAboveBase: *cmp.Or(p.OnDemandAboveBase, &onDemand),
		OnDemandStrategy:  cmp.Or(p.OnDemandAllocationStrategy, "prioritized"),
		SpotStrategy:      cmp.Or(p.SpotAllocationStrategy, "lowest-price"),
		SpotPrice:         s.MaxPrice,
	}
	if mix.SpotStrategy == "lowest-price" {
		mix.SpotPools = *cmp.Or(p.SpotInstancePools, new(int32(2)))
	}
	return mix
}

// MachineTypes are those that a group may launch.
func MachineTypes(s *api.InstanceGroupSpec) []string {
	if p := s.MixedInstancesPolicy; p != nil && len(p.Instances) > 0 {
		return p.Instances
	}
	return []string{s.MachineType}
}
