package sandbox

import (
	"net/netip"
	"testing"

	compute "google.golang.org/api/compute/v1"

	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/awscompute"
	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/gce"
	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/hosts"
)

func TestLoadBalancerObeysSecurityGroups(t *testing.T) {
	admin, server := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("10.0.0.5")
	vpc := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/16")}
	https := func(r awscompute.Rule) awscompute.Rule {
		r.Protocol, r.FromPort, r.ToPort = "tcp", 443, 443
		return r
	}
	front := https(awscompute.Rule{GroupID: "lb", CIDRs: []netip.Prefix{hosts.Single(admin)}})
	out := https(awscompute.Rule{GroupID: "lb", Egress: true, PeerGroupID: "server"})
	byGroup := https(awscompute.Rule{GroupID: "server", PeerGroupID: "lb"})
	byRange := https(awscompute.Rule{GroupID: "server", CIDRs: vpc})

	for name, test := range map[string]struct {
		rules             []awscompute.Rule
		healthy, admitted bool
	}{
		"the target names the balancer's group":  {[]awscompute.Rule{front, out, byGroup}, true, true},
		"the target admits only the VPC's range": {[]awscompute.Rule{front, out, byRange}, true, false},
		"the balancer admits nobody":             {[]awscompute.Rule{out, byGroup}, true, false},
		"the balancer may not send":              {[]awscompute.Rule{front, byGroup}, false, true},
		"the target admits nobody":               {[]awscompute.Rule{front, out}, false, false},
	} {
		b := awscompute.LoadBalancer{Addresses: []netip.Addr{netip.MustParseAddr("10.0.0.9")}, SecurityGroups: []string{"lb"}}
		l := awscompute.Listener{Port: 443, PreserveClientIP: true, Targets: []awscompute.Target{{Address: server, Port: 443}}}
		groups := newSecurityGroups(test.rules, []awscompute.Instance{{PrivateIP: server, SecurityGroups: []string{"server"}}}, []awscompute.LoadBalancer{b})
		target := groups.targets(b, l, []hosts.Machine{{Address: server, Ingress: groups.rules([]string{"server"}, false)}})[0]
		if healthy, admitted := target.HealthPort != 0, target.Admits(admin); healthy != test.healthy || admitted != test.admitted {
			t.Errorf("%s: healthy %v and admitted %v, want %v and %v", name, healthy, admitted, test.healthy, test.admitted)
		}
	}
}

func TestFirewallRulesFollowPriorityAndTags(t *testing.T) {
	server := gce.Instance{Network: "n", IP: netip.MustParseAddr("10.0.0.2"), Tags: []string{"server"}}
	client := gce.Instance{Network: "n", IP: netip.MustParseAddr("10.0.0.3"), Tags: []string{"client"}, AliasRanges: []netip.Prefix{netip.MustParsePrefix("10.4.0.0/24")}}
	rule := func(priority int64, target string) *compute.Firewall {
		return &compute.Firewall{Network: "n", Direction: "INGRESS", Priority: priority, SourceTags: []string{"client"}, TargetTags: []string{target}}
	}
	allow, deny, overruled, other := rule(1000, "server"), rule(1000, "server"), rule(2000, "server"), rule(1, "other")
	allow.Allowed = []*compute.FirewallAllowed{{IPProtocol: "tcp", Ports: []string{"80-90"}}}
	deny.Denied = []*compute.FirewallDenied{{IPProtocol: "tcp", Ports: []string{"85"}}}
	overruled.Denied = []*compute.FirewallDenied{{IPProtocol: "tcp", Ports: []string{"80"}}}
	other.Allowed = []*compute.FirewallAllowed{{IPProtocol: "all"}}
	view := gce.View{Instances: []gce.Instance{server, client}, Firewalls: []*compute.Firewall{overruled, allow, deny, other}}

	rules := firewallRules(view, server, "INGRESS")
	for from, want := range map[string]bool{"10.0.0.3:80": true, "10.0.0.3:90": true, "10.0.0.3:85": false, "10.0.0.3:91": false, "10.4.0.7:80": false} {
		peer := netip.MustParseAddrPort(from)
		if got := rules.AllowTCP(peer.Addr(), peer.Port()); got != want {
			t.Errorf("from %s to port %d: allowed is %v", peer.Addr(), peer.Port(), got)
		}
	}
}
