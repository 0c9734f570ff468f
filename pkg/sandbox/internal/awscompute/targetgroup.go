package awscompute

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/awswire"
	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/sim"
)

var targetGroupKind = kind{service: "elbv2", name: "targetgroup", notFound: "TargetGroupNotFound", absent: "Target group '%s' not found", paging: balancingPages}

const (
	preserveClientIP    = "preserve_client_ip.enabled"
	deregistrationDelay = "deregistration_delay.timeout_seconds"
	targetCrossZone     = "load_balancing.cross_zone.enabled"
)

var networkProtocols = []types.ProtocolEnum{"TCP", "TLS", "UDP", "TCP_UDP"}

type targetGroup struct {
	resource
	// described leaves out the ARNs.
	described types.TargetGroup
	settings  settings
	// targets holds when each one's first health check ends.
	targets map[target]time.Time
}

type target struct {
	id   string
	port int32
}

func (t *targetGroup) content() any { return []any{t.described, t.settings} }

func (t *targetGroup) sortedTargets() []target {
	return slices.SortedFunc(maps.Keys(t.targets), func(a, b target) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.port, b.port)) })
}

// balancerOf returns nil for a target group that no listener uses.
func (r *region) balancerOf(t *targetGroup) *loadBalancer {
	for _, l := range r.listeners.all {
		if l.forward == t {
			return l.balancer
		}
	}
	return nil
}

func (r *region) renderTargetGroup(t *targetGroup) types.TargetGroup {
	out := t.described
	out.TargetGroupArn, out.LoadBalancerArns = &t.id, []string{}
	if b := r.balancerOf(t); b != nil {
		out.LoadBalancerArns = []string{b.id}
	}
	return out
}

func withHealthCheck(t types.TargetGroup, in *elb.ModifyTargetGroupInput) (types.TargetGroup, error) {
	t.HealthCheckProtocol = cmp.Or(in.HealthCheckProtocol, t.HealthCheckProtocol)
	update(&t.HealthCheckPort, in.HealthCheckPort)
	update(&t.HealthCheckIntervalSeconds, in.HealthCheckIntervalSeconds)
	update(&t.HealthCheckTimeoutSeconds, in.HealthCheckTimeoutSeconds)
	update(&t.HealthyThresholdCount, in.HealthyThresholdCount)
	update(&t.UnhealthyThresholdCount, in.UnhealthyThresholdCount)
	within := func(n *int32, least, most int32) bool { return *n >= least && *n <= most }
	switch {
	case !or(in.HealthCheckEnabled, true):
		return t, invalid("Health check enabled must be true for target groups with target type '%s'", t.TargetType)
	case !within(t.HealthCheckIntervalSeconds, 5, 300) || !within(t.HealthCheckTimeoutSeconds, 2, 120):
		return t, invalid("The health check's interval must be 5 to 300 seconds, and its timeout 2 to 120")
	case *t.HealthCheckTimeoutSeconds > *t.HealthCheckIntervalSeconds:
		return t, invalid("Health check interval must be greater than or equal to the timeout.")
	case !within(t.HealthyThresholdCount, 2, 10) || !within(t.UnhealthyThresholdCount, 2, 10):
		return t, invalid("The health check's thresholds must be 2 to 10")
	case t.HealthCheckProtocol == "HTTP" || t.HealthCheckProtocol == "HTTPS":
		t.HealthCheckPath = cmp.Or(in.HealthCheckPath, t.HealthCheckPath, new("/"))
		t.Matcher = cmp.Or(in.Matcher, t.Matcher, &types.Matcher{HttpCode: new("200-399")})
	case t.HealthCheckProtocol != "TCP":
		return t, invalid("The health check protocol '%s' is not supported", t.HealthCheckProtocol)
	case in.HealthCheckPath != nil || in.Matcher != nil:
		return t, invalid("Health check paths and matchers are not supported for TCP health checks")
	default:
		t.HealthCheckPath, t.Matcher = nil, nil
	}
	return t, nil
}

func checkEndpoint(protocol types.ProtocolEnum, port *int32) error {
	if or(port, 0) < 1 || *port > 65535 || protocol == "" {
		return invalid("A protocol and a port from 1 to 65535 must be specified")
	}
	if !slices.Contains(networkProtocols, protocol) {
		return awswire.Unsupported("the protocol %s", protocol)
	}
	return nil
}

func (r *region) createTargetGroup(in *elb.CreateTargetGroupInput) (*elb.CreateTargetGroupOutput, error) {
	name, targetType := str(in.Name), cmp.Or(in.TargetType, "instance")
	if targetType != "instance" && targetType != "ip" {
		return nil, awswire.Unsupported("targets of type %s", targetType)
	}
	if _, err := r.vpcs.get(in.VpcId); err != nil {
		return nil, invalid("The VPC ID '%s' is not found", str(in.VpcId))
	}
	healthCheck := &elb.ModifyTargetGroupInput{}
	if err := convert(in, healthCheck); err != nil {
		return nil, err
	}
	described, healthErr := withHealthCheck(types.TargetGroup{
		TargetGroupName: &name, Port: in.Port, Protocol: in.Protocol, VpcId: in.VpcId, TargetType: targetType, IpAddressType: "ipv4",
		HealthCheckEnabled: new(true), HealthCheckProtocol: "TCP", HealthCheckPort: new("traffic-port"),
		HealthCheckIntervalSeconds: new(int32(30)), HealthCheckTimeoutSeconds: new(int32(10)),
		HealthyThresholdCount: new(int32(5)), UnhealthyThresholdCount: new(int32(2)),
	}, healthCheck)
	tags, tagsErr := balancingTags(nil, in.Tags)
	if err := cmp.Or(checkBalancingName(name), checkEndpoint(in.Protocol, in.Port), healthErr, tagsErr); err != nil {
		return nil, err
	}

	t := r.targetGroups.byName[name]
	if t == nil {
		t = r.targetGroups.add(&targetGroup{
			resource:  resource{id: r.arn("elasticloadbalancing", "targetgroup/"+name+"/"+r.world.Hex(16)), name: name},
			described: described, targets: map[target]time.Time{},
			settings: settings{
				preserveClientIP:    boolText(targetType == "instance" || in.Protocol != "TCP" && in.Protocol != "TLS"),
				deregistrationDelay: "300", targetCrossZone: "use_load_balancer_configuration",
				"deregistration_delay.connection_termination.enabled":          "false",
				"target_health_state.unhealthy.connection_termination.enabled": "true",
				"target_health_state.unhealthy.draining_interval_seconds":      "0",
				"proxy_protocol_v2.enabled":                                    "false", "stickiness.enabled": "false", "stickiness.type": "source_ip",
			},
		}, tags)
	} else if sim.Digest(t.described) != sim.Digest(described) {
		return nil, refuse("DuplicateTargetGroupName", "A target group with the same name '%s' exists, but with different settings", name)
	}
	return &elb.CreateTargetGroupOutput{TargetGroups: []types.TargetGroup{r.renderTargetGroup(t)}}, nil
}

func (r *region) describeTargetGroups(in *elb.DescribeTargetGroupsInput) (*elb.DescribeTargetGroupsOutput, error) {
	if countTrue(len(in.Names) > 0, len(in.TargetGroupArns) > 0, in.LoadBalancerArn != nil) > 1 {
		return nil, invalid("Only one of names, ARNs and a load balancer can be specified")
	}
	arns, err := r.targetGroups.idsOf(in.Names, targetGroupKind.notFound)
	var b *loadBalancer
	if in.LoadBalancerArn != nil {
		b, err = r.balancers.get(in.LoadBalancerArn)
	}
	if err != nil {
		return nil, err
	}
	q := query{ids: append(arns, in.TargetGroupArns...), size: in.PageSize, token: in.Marker}
	page, next, err := r.targetGroups.describe(q, func(t *targetGroup) bool { return b == nil || r.balancerOf(t) == b })
	return &elb.DescribeTargetGroupsOutput{TargetGroups: each(page, r.renderTargetGroup), NextMarker: next}, err
}

func (r *region) modifyTargetGroup(in *elb.ModifyTargetGroupInput) (*elb.ModifyTargetGroupOutput, error) {
	t, err := r.targetGroups.get(in.TargetGroupArn)
	if err != nil {
		return nil, err
	}
	described, err := withHealthCheck(t.described, in)
	if err != nil {
		return nil, err
	}
	t.described = described
	return &elb.ModifyTargetGroupOutput{TargetGroups: []types.TargetGroup{r.renderTargetGroup(t)}}, nil
}

// deleteTargetGroup succeeds for one that does not exist.
func (r *region) deleteTargetGroup(in *elb.DeleteTargetGroupInput) (*elb.DeleteTargetGroupOutput, error) {
	if t := r.targetGroups.byID[str(in.TargetGroupArn)]; t != nil {
		if r.balancerOf(t) != nil {
			return nil, refuse("ResourceInUse", "Target group '%s' is currently in use by a listener or a rule", t.id)
		}
		r.targetGroups.remove(t)
	}
	return &elb.DeleteTargetGroupOutput{}, nil
}

func targetGroupAttributes(s settings) []types.TargetGroupAttribute {
	return each(s.list(), func(s setting) types.TargetGroupAttribute {
		return types.TargetGroupAttribute{Key: s.key, Value: s.value}
	})
}

func (r *region) describeTargetGroupAttributes(in *elb.DescribeTargetGroupAttributesInput) (*elb.DescribeTargetGroupAttributesOutput, error) {
	t, err := r.targetGroups.get(in.TargetGroupArn)
	return &elb.DescribeTargetGroupAttributesOutput{Attributes: targetGroupAttributes(t.settings)}, err
}

func (r *region) modifyTargetGroupAttributes(in *elb.ModifyTargetGroupAttributesInput) (*elb.ModifyTargetGroupAttributesOutput, error) {
	t, groupErr := r.targetGroups.get(in.TargetGroupArn)
	changed, changeErr := t.settings.changed(each(in.Attributes, func(a types.TargetGroupAttribute) setting { return setting{a.Key, a.Value} }))
	if err := cmp.Or(groupErr, changeErr); err != nil {
		return nil, err
	}
	if seconds, err := strconv.Atoi(changed[deregistrationDelay]); err != nil || seconds < 0 || seconds > 3600 {
		return nil, invalid("'%s' must be between 0 and 3600", deregistrationDelay)
	}
	t.settings = changed
	return &elb.ModifyTargetGroupAttributesOutput{Attributes: targetGroupAttributes(changed)}, nil
}

func (r *region) addTarget(t *targetGroup, added target) {
	if _, ok := t.targets[added]; !ok {
		t.targets[added] = r.world.Now().Add(r.world.Pending())
	}
}

// register and deregister pass over target groups that have been deleted.
func (r *region) register(m *member, arns []string) {
	for _, arn := range arns {
		if t := r.targetGroups.byID[arn]; t != nil {
			r.addTarget(t, target{m.instance.id, *t.described.Port})
		}
	}
}

func (r *region) deregister(m *member, arns []string) {
	for _, arn := range arns {
		if t := r.targetGroups.byID[arn]; t != nil {
			delete(t.targets, target{m.instance.id, *t.described.Port})
		}
	}
}

func (r *region) registerTargets(in *elb.RegisterTargetsInput) (*elb.RegisterTargetsOutput, error) {
	t, err := r.targetGroups.get(in.TargetGroupArn)
	if err != nil {
		return nil, err
	}
	for _, d := range in.Targets {
		i, _ := r.instances.get(d.Id) // The blank is not running.
		valid := i.state == "running" && i.eni.vpcID == *t.described.VpcId
		if t.described.TargetType == "ip" {
			_, err := netip.ParseAddr(str(d.Id))
			valid = err == nil
		}
		if !valid {
			return nil, refuse("InvalidTarget", "The target '%s' is not valid, not running or not in the target group's VPC", str(d.Id))
		}
	}
	for _, d := range in.Targets {
		r.addTarget(t, target{*d.Id, or(d.Port, *t.described.Port)})
	}
	return &elb.RegisterTargetsOutput{}, nil
}

func (r *region) deregisterTargets(in *elb.DeregisterTargetsInput) (*elb.DeregisterTargetsOutput, error) {
	t, err := r.targetGroups.get(in.TargetGroupArn)
	if err != nil {
		return nil, err
	}
	for _, d := range in.Targets {
		delete(t.targets, target{str(d.Id), or(d.Port, *t.described.Port)})
	}
	return &elb.DeregisterTargetsOutput{}, nil
}

// whyUnused is empty for a target that b checks and sends traffic to.
func (r *region) whyUnused(t *targetGroup, b *loadBalancer, of target) types.TargetHealthReasonEnum {
	i := r.instances.byID[of.id]
	switch {
	case b == nil, i != nil && !slices.ContainsFunc(b.nodes, func(n balancerNode) bool { return n.eni.zone == i.eni.zone }):
		return "Target.NotInUse"
	case t.described.TargetType == "instance" && (i == nil || i.state != "running"):
		return "Target.InvalidState"
	}
	return ""
}

func (r *region) health(t *targetGroup, b *loadBalancer, of target) types.TargetHealth {
	switch why := r.whyUnused(t, b, of); {
	case why != "":
		return types.TargetHealth{State: "unused", Reason: why}
	case !r.world.Reached(t.targets[of]):
		return types.TargetHealth{State: "initial", Reason: "Elb.InitialHealthChecking"}
	case r.cloud.TargetHealthy != nil && !r.cloud.TargetHealthy(of.id, int(of.port)):
		return types.TargetHealth{State: "unhealthy", Reason: "Target.FailedHealthChecks"}
	}
	return types.TargetHealth{State: "healthy"}
}

func (r *region) describeTargetHealth(in *elb.DescribeTargetHealthInput) (*elb.DescribeTargetHealthOutput, error) {
	t, err := r.targetGroups.get(in.TargetGroupArn)
	b := r.balancerOf(t)
	return &elb.DescribeTargetHealthOutput{TargetHealthDescriptions: each(t.sortedTargets(), func(of target) types.TargetHealthDescription {
		return types.TargetHealthDescription{Target: &types.TargetDescription{Id: &of.id, Port: &of.port}, TargetHealth: new(r.health(t, b, of))}
	})}, err
}
