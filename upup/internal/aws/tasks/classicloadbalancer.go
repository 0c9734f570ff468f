package tasks

import (
	"context"
	"maps"
	"slices"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/slipway-k8s/slipway/pkg/graph"
	"github.com/slipway-k8s/slipway/upup/internal/aws/client"
)

// ClassicLoadBalancer is one that the cloud controller made for a Service.
type ClassicLoadBalancer struct {
	DNSName string
}

func (ClassicLoadBalancer) Kind() string { return "ClassicLoadBalancer" }

func (l ClassicLoadBalancer) Fields() []graph.Field {
	return []graph.Field{graph.String("dnsName", l.DNSName)}
}

type classicLoadBalancers struct {
	*session
	leftover[ClassicLoadBalancer]
}

func (classicLoadBalancers) Traits() graph.Traits { return graph.Traits{DeleteAfter: machines} }

func (d classicLoadBalancers) List(ctx context.Context, _ map[string]ClassicLoadBalancer) (list []graph.Resource[ClassicLoadBalancer], _ error) {
	all, err := client.Collect(ctx, elb.NewDescribeLoadBalancersPaginator(d.ClassicELB, &elb.DescribeLoadBalancersInput{}),
		func(page *elb.DescribeLoadBalancersOutput) []types.LoadBalancerDescription {
			return page.LoadBalancerDescriptions
		})
	if err != nil {
		return nil, err
	}
	dnsNames := map[string]string{}
	for _, lb := range all {
		dnsNames[value(lb.LoadBalancerName)] = value(lb.DNSName)
	}
	batches := slices.Collect(slices.Chunk(slices.Sorted(maps.Keys(dnsNames)), maxTagQueries))
	answers, err := each(batches, func(names []string) (*elb.DescribeTagsOutput, error) {
		return d.ClassicELB.DescribeTags(ctx, &elb.DescribeTagsInput{LoadBalancerNames: names})
	})
	for _, answer := range answers {
		for _, lb := range answer.TagDescriptions {
			tags := toTags(lb.Tags, func(t types.Tag) (*string, *string) { return t.Key, t.Value })
			list = append(list, found(d.session, lb.LoadBalancerName, tags, ClassicLoadBalancer{DNSName: dnsNames[value(lb.LoadBalancerName)]}))
		}
	}
	return list, err
}

func (d classicLoadBalancers) Delete(ctx context.Context, r graph.Resource[ClassicLoadBalancer]) error {
	return gone(d.ClassicELB.DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerName: &r.ID}))
}

func (ClassicLoadBalancer) needs(n *Needs) {
	n.List("elasticloadbalancing: DescribeLoadBalancers DescribeTags")
	n.clear("elasticloadbalancing: DeleteLoadBalancer", n.Owned(), "*")
}
