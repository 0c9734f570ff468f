package tasks

import (
	"context"
	"slices"
	"strings"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/slipway-k8s/slipway/upup/internal/aws/client"
)

// balancing is what the kinds of Elastic Load Balancing read between them.
type balancing struct {
	balancers    []types.LoadBalancer
	targetGroups []types.TargetGroup
	tags         map[string]Tags // by ARN
}

// BalancerSuffix ends the names of a cluster's load balancers and target groups.
// They cannot be listed by tag, so it spares a plan from asking for the tags of
// all the others in the account. It also keeps namesakes apart: creating one
// that exists would silently adopt it.
func BalancerSuffix(uid string) string { return "-" + uid[:min(len(uid), 8)] }

func (s *session) listBalancing(ctx context.Context) (balancing, error) {
	return s.balancing.Get(ctx, func() (balancing, error) {
		b := balancing{tags: map[string]Tags{}}
		var all calls
		all.Go(func() (err error) {
			b.balancers, err = client.Collect(ctx, elb.NewDescribeLoadBalancersPaginator(s.ELB, &elb.DescribeLoadBalancersInput{}),
				func(page *elb.DescribeLoadBalancersOutput) []types.LoadBalancer { return page.LoadBalancers })
			return err
		})
		all.Go(func() (err error) {
			b.targetGroups, err = client.Collect(ctx, elb.NewDescribeTargetGroupsPaginator(s.ELB, &elb.DescribeTargetGroupsInput{}),
				func(page *elb.DescribeTargetGroupsOutput) []types.TargetGroup { return page.TargetGroups })
			return err
		})
		if err := all.Wait(); err != nil {
			return b, err
		}

		var arns []string
		consider := func(name, arn *string) {
			if s.teardown || strings.HasSuffix(value(name), BalancerSuffix(s.UID)) {
				arns = append(arns, value(arn))
			}
		}
		for _, lb := range b.balancers {
			consider(lb.LoadBalancerName, lb.LoadBalancerArn)
		}
		for _, tg := range b.targetGroups {
			consider(tg.TargetGroupName, tg.TargetGroupArn)
		}
		answers, err := each(slices.Collect(slices.Chunk(arns, maxTagQueries)), func(arns []string) (*elb.DescribeTagsOutput, error) {
			return s.ELB.DescribeTags(ctx, &elb.DescribeTagsInput{ResourceArns: arns})
		})
		for _, answer := range answers {
			for _, d := range answer.TagDescriptions {
				b.tags[value(d.ResourceArn)] = toTags(d.Tags, func(t types.Tag) (*string, *string) { return t.Key, t.Value })
			}
		}
		return b, err
	})
}

// maxTagQueries is how many resources one DescribeTags call takes.
const maxTagQueries = 20

func (t Tags) elb() []types.Tag {
	return fromTags(t, func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} })
}

func (s *session) retagBalancing(ctx context.Context, arn string, have, want Tags) error {
	set, remove := have.changesTo(want)
	var all calls
	all.when(len(set) > 0, func() error {
		return done(s.ELB.AddTags(ctx, &elb.AddTagsInput{ResourceArns: []string{arn}, Tags: set.elb()}))
	})
	all.when(len(remove) > 0, func() error {
		return done(s.ELB.RemoveTags(ctx, &elb.RemoveTagsInput{ResourceArns: []string{arn}, TagKeys: remove}))
	})
	return all.Wait()
}
