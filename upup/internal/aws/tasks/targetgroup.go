package tasks

import (
	"cmp"
	"context"
	"strconv"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/slipway-k8s/slipway/pkg/graph"
	"github.com/slipway-k8s/slipway/upup/internal/terraform"
)

// TargetGroup is the instances behind a listener. Its health check is TCP.
type TargetGroup struct {
	CloudName string
	VPC       graph.Ref[VPC]
	Protocol  string
	Port      int32
	// CheckSeconds is the time between checks, and CheckCount how many in a row
	// turn a target healthy or unhealthy.
	CheckSeconds, CheckCount int32
	DrainSeconds             int
	PreserveClientIP         bool
	Tags                     Tags

	// These are as listed. What is wanted is always TCP, on the port of the traffic.
	checkProtocol, checkPort string
}

const (
	attributeDrainSeconds = "deregistration_delay.timeout_seconds"
	attributeClientIP     = "preserve_client_ip.enabled"
	trafficPort           = "traffic-port"
)

func (TargetGroup) Kind() string { return "TargetGroup" }

func (t TargetGroup) Fields() []graph.Field {
	return []graph.Field{
		graph.String("name", t.CloudName).Replaces(),
		graph.Link("vpc", t.VPC).Replaces().Quiet(),
		graph.String("protocol", t.Protocol).Replaces(),
		graph.Int("port", t.Port).Replaces(),
		graph.String("checkProtocol", cmp.Or(t.checkProtocol, string(types.ProtocolEnumTcp))).Quiet(),
		graph.String("checkPort", cmp.Or(t.checkPort, trafficPort)).Quiet(),
		graph.Int("checkSeconds", t.CheckSeconds).Quiet(),
		graph.Int("checkCount", t.CheckCount).Quiet(),
		graph.Int("drainSeconds", t.DrainSeconds).Quiet(),
		graph.Bool("preserveClientIP", t.PreserveClientIP),
		t.Tags.field(),
	}
}

// check keeps the fields of the health check.
func (t TargetGroup) check() TargetGroup {
	return TargetGroup{CheckSeconds: t.CheckSeconds, CheckCount: t.CheckCount, checkProtocol: t.checkProtocol, checkPort: t.checkPort}
}

type targetGroups struct{ *session }

// Traits allows for a controller's listeners, which go with their load balancer.
func (targetGroups) Traits() graph.Traits {
	return graph.Traits{DeleteAfter: []string{LoadBalancer{}.Kind()}}
}

func (d targetGroups) List(ctx context.Context, _ map[string]TargetGroup) ([]graph.Resource[TargetGroup], error) {
	b, err := d.listBalancing(ctx)
	if err != nil {
		return nil, err
	}
	return each(b.targetGroups, func(tg types.TargetGroup) (*graph.Resource[TargetGroup], error) {
		tags := b.tags[value(tg.TargetGroupArn)]
		r := found(d.session, tg.TargetGroupArn, tags, TargetGroup{
			CloudName:    value(tg.TargetGroupName),
			VPC:          graph.Existing[VPC](value(tg.VpcId)),
			Protocol:     string(tg.Protocol),
			Port:         value(tg.Port),
			CheckSeconds: value(tg.HealthCheckIntervalSeconds),
			CheckCount:   max(value(tg.HealthyThresholdCount), value(tg.UnhealthyThresholdCount)),
			Tags:         d.managed(tags),

			checkProtocol: string(tg.HealthCheckProtocol), checkPort: value(tg.HealthCheckPort),
		})
		switch r.Owner {
		case graph.Foreign:
			return nil, nil
		case graph.ClusterMade:
			return &r, nil
		}
		out, err := d.ELB.DescribeTargetGroupAttributes(ctx, &elb.DescribeTargetGroupAttributesInput{TargetGroupArn: &r.ID})
		if err != nil {
			return nil, err
		}
		attributes := toTags(out.Attributes, func(a types.TargetGroupAttribute) (*string, *string) { return a.Key, a.Value })
		r.State.PreserveClientIP = attributes[attributeClientIP] == "true"
		r.State.DrainSeconds, err = strconv.Atoi(attributes[attributeDrainSeconds])
		return &r, err
	})
}

func (d targetGroups) Create(ctx context.Context, r *graph.Resource[TargetGroup]) error {
	t := &r.State
	out, err := d.ELB.CreateTargetGroup(ctx, &elb.CreateTargetGroupInput{
		Name:                       &t.CloudName,
		VpcId:                      new(t.VPC.ID()),
		TargetType:                 types.TargetTypeEnumInstance,
		Protocol:                   types.ProtocolEnum(t.Protocol),
		Port:                       &t.Port,
		HealthCheckProtocol:        types.ProtocolEnumTcp,
		HealthCheckIntervalSeconds: &t.CheckSeconds,
		HealthCheckTimeoutSeconds:  new(t.CheckSeconds / 2),
		HealthyThresholdCount:      &t.CheckCount,
		UnhealthyThresholdCount:    &t.CheckCount,
		Tags:                       t.Tags.Identified(d.UID, r.Name).elb(),
	})
	if err != nil {
		return err
	}
	r.ID, t.DrainSeconds, t.PreserveClientIP = value(out.TargetGroups[0].TargetGroupArn), 300, true
	return nil
}

func (d targetGroups) Update(ctx context.Context, r *graph.Resource[TargetGroup], want TargetGroup) error {
	have := r.State
	var all calls
	all.when(len(graph.Diff(have.check(), want.check())) > 0, func() error {
		return done(d.ELB.ModifyTargetGroup(ctx, &elb.ModifyTargetGroupInput{
			TargetGroupArn:             &r.ID,
			HealthCheckProtocol:        types.ProtocolEnumTcp,
			HealthCheckPort:            new(trafficPort),
			HealthCheckIntervalSeconds: &want.CheckSeconds,
			HealthCheckTimeoutSeconds:  new(want.CheckSeconds / 2),
			HealthyThresholdCount:      &want.CheckCount,
			UnhealthyThresholdCount:    &want.CheckCount,
		}))
	})
	all.when(have.DrainSeconds != want.DrainSeconds || have.PreserveClientIP != want.PreserveClientIP, func() error {
		return done(d.ELB.ModifyTargetGroupAttributes(ctx, &elb.ModifyTargetGroupAttributesInput{TargetGroupArn: &r.ID, Attributes: []types.TargetGroupAttribute{
			{Key: new(attributeDrainSeconds), Value: new(strconv.Itoa(want.DrainSeconds))},
			{Key: new(attributeClientIP), Value: new(strconv.FormatBool(want.PreserveClientIP))},
		}}))
	})
	all.Go(func() error { return d.retagBalancing(ctx, r.ID, have.Tags, want.Tags) })
	return all.Wait()
}

func (d targetGroups) Delete(ctx context.Context, r graph.Resource[TargetGroup]) error {
	return gone(d.ELB.DeleteTargetGroup(ctx, &elb.DeleteTargetGroupInput{TargetGroupArn: &r.ID}))
}

func (t TargetGroup) Terraform(tf *terraform.Task) {
	declare(tf, "aws_lb_target_group", t.Tags).IdentifiedBy("arn").
		Copy(terraform.Fields{
			"name": "name", "vpc_id": "vpc", "protocol": "protocol", "port": "port",
			"deregistration_delay": "drainSeconds", "preserve_client_ip": "preserveClientIP",
			"health_check.protocol": "checkProtocol", "health_check.port": "checkPort",
			"health_check.interval": "checkSeconds", "health_check.healthy_threshold": "checkCount", "health_check.unhealthy_threshold": "checkCount",
		}).
		Set("health_check.timeout", terraform.Int(t.CheckSeconds/2))
}

func (TargetGroup) needs(n *Needs) {
	n.List("elasticloadbalancing: DescribeTargetGroups DescribeTags DescribeTargetGroupAttributes")
	n.create("elasticloadbalancing: CreateTargetGroup")
	n.Own("elasticloadbalancing: ModifyTargetGroup ModifyTargetGroupAttributes DeleteTargetGroup")
}
