package hosts

import (
	"fmt"
	"net/netip"
	"strings"
)

// link names the router's end of a machine's cable. Addresses are unique in a
// network, and fit the kernel's 15 characters in hexadecimal.
func link(m *Machine) string { return fmt.Sprintf("vm%x", m.Address.AsSlice()) }

// ruleset is the nftables program of a network's router. All traffic between
// machines is routed, so it all passes here. Loading it is atomic.
func ruleset(n *Network) string {
	var sources, translations, local, forward, chains strings.Builder
	for i := range n.Machines {
		m := &n.Machines[i]
		cable := link(m)
		if !m.Forwards {
			fmt.Fprintf(&sources, "iifname %s ip saddr != %s drop\n", cable, set(append([]netip.Prefix{Single(m.Address)}, m.Ranges...)))
		}
		if m.PublicAddress.IsValid() {
			fmt.Fprintf(&translations, "ip daddr %s dnat to %s\n", m.PublicAddress, m.Address)
		}

		// As in the clouds, no rule of the user's applies to DNS and metadata.
		fmt.Fprintf(&local, "iifname %s ip daddr %s udp dport %d accept\n", cable, serviceAddress, dnsPort)
		if m.MetadataOneHop {
			fmt.Fprintf(&local, "iifname %s ip daddr %s tcp dport %d ip ttl < 64 drop\n", cable, serviceAddress, metadataPort)
		}
		fmt.Fprintf(&local, "iifname %s ip daddr %s tcp dport %d accept\n", cable, serviceAddress, metadataPort)
		if !m.Internet {
			fmt.Fprintf(&local, "iifname %s ip daddr %s drop\n", cable, set(outside(n)))
		}
		fmt.Fprintf(&local, "iifname %s jump from-%s\n", cable, cable)

		fmt.Fprintf(&forward, "iifname %s jump from-%s\n", cable, cable)
		fmt.Fprintf(&chains, "chain from-%s {\n%s}\n", cable, statements(m.Egress, "daddr", "return"))
		fmt.Fprintf(&chains, "chain to-%s {\n%s}\n", cable, statements(m.Ingress, "saddr", "accept"))
	}
	for i := range n.Machines {
		cable := link(&n.Machines[i])
		fmt.Fprintf(&forward, "oifname %s jump to-%s\n", cable, cable)
	}
	return fmt.Sprintf(`flush ruleset
table ip cloud {
%s
chain sources {
type filter hook prerouting priority raw
%s}
chain translations {
type nat hook prerouting priority dstnat
%s}
chain local {
type filter hook input priority filter
ct state established,related accept
%s}
chain between {
type filter hook forward priority filter; policy drop
ct state established,related accept
%s}
}
`, &chains, &sources, &translations, &local, &forward)
}

// outside lists the router's addresses that stand for the internet.
func outside(n *Network) []netip.Prefix {
	addresses := []netip.Prefix{Single(serviceAddress)}
	for _, l := range n.Listeners {
		if l.Public {
			addresses = append(addresses, Single(l.Address.Addr()))
		}
	}
	return addresses
}

func statements(rules Rules, peerField, allow string) string {
	var b strings.Builder
	for _, r := range rules {
		peers := set(r.Peers)
		if peers == "" {
			continue
		}
		fmt.Fprintf(&b, "ip %s %s ", peerField, peers)
		switch {
		case r.hasPorts():
			fmt.Fprintf(&b, "%s dport %d-%d ", r.Protocol, r.FromPort, r.ToPort)
		case r.Protocol != "":
			fmt.Fprintf(&b, "ip protocol %s ", r.Protocol)
		}
		if r.Deny {
			b.WriteString("drop\n")
		} else {
			b.WriteString(allow + "\n")
		}
	}
	return b.String() + "drop\n"
}

// set writes the IPv4 ranges among prefixes, or nothing if there are none.
func set(prefixes []netip.Prefix) string {
	var elements []string
	for _, p := range prefixes {
		if p.Addr().Is4() {
			elements = append(elements, p.Masked().String())
		}
	}
	if elements == nil {
		return ""
	}
	return "{ " + strings.Join(elements, ", ") + " }"
}
