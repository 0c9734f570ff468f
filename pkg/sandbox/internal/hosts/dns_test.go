package hosts

import (
	"fmt"
	"net/netip"
	"testing"
)

func TestResolve(t *testing.T) {
	records := []Record{
		{Name: "api.example.com.", Alias: "outer.elb"},
		{Name: "api.example.com.", Alias: "inner.elb", Networks: []string{"vpc"}},
		{Name: "db.example.com", Alias: "inner.elb", Networks: []string{"vpc"}},
		{Name: "outer.elb", Addresses: []netip.Addr{netip.MustParseAddr("203.0.113.1")}},
		{Name: "inner.elb", Addresses: []netip.Addr{netip.MustParseAddr("10.0.0.1")}},
		{Name: "loop", Alias: "loop"},
	}
	for _, test := range []struct{ network, name, want string }{
		{"", "API.example.com", "[203.0.113.1] true"},
		{"vpc", "api.example.com.", "[10.0.0.1] true"},
		{"other", "db.example.com", "[] false"},
		{"", "loop", "[] false"},
	} {
		if got := fmt.Sprint(resolve(records, test.network, test.name)); got != test.want {
			t.Errorf("%s in network %q is %s, want %s", test.name, test.network, got, test.want)
		}
	}
}
