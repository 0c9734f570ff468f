package hosts

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"sync/atomic"
)

// router is a running Network. Every machine has a cable to it and to nothing
// else, so a packet for an address that the cloud does not know goes nowhere.
type router struct {
	*site
	operator *site
	// uplink is the operator's end of the cable to this router.
	uplink string

	network   atomic.Pointer[Network]
	ruleset   string
	public    map[netip.Addr]bool
	balancers map[netip.AddrPort]*balancer
}

func (e *Engine) newRouter(n *Network) (*router, error) {
	s, err := e.newSite(n.ID)
	if err != nil {
		return nil, err
	}
	e.serial++
	r := &router{
		site: s, operator: e.operator, uplink: fmt.Sprint("net", e.serial),
		public: map[netip.Addr]bool{}, balancers: map[netip.AddrPort]*balancer{},
	}
	r.network.Store(n)
	err = errors.Join(
		r.do(func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) }),
		r.ip("address add %s/32 dev lo", gatewayAddress),
		r.ip("link add operator type veth peer name %s netns %s\nlink set operator up\nroute add %s dev operator",
			r.uplink, r.operator.path(), operatorAddress),
		r.operator.ip("link set %s up", r.uplink),
		r.serveHTTP(metadataPort, http.HandlerFunc(r.serveMetadata), nil),
	)
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

// serveMetadata tells instances apart by their address, as the clouds do by their port.
func (r *router) serveMetadata(w http.ResponseWriter, request *http.Request) {
	client, _ := netip.ParseAddrPort(request.RemoteAddr) // The server wrote it.
	for _, m := range r.network.Load().Machines {
		if m.owns(client.Addr()) {
			m.Metadata.ServeHTTP(w, request)
			return
		}
	}
	http.Error(w, "No instance has the address "+client.Addr().String(), http.StatusForbidden)
}

func (r *router) sync(n *Network) error {
	r.network.Store(n)
	if wanted := ruleset(n); wanted != r.ruleset {
		if err := r.run(wanted, "nft", "-f", "-"); err != nil {
			return err
		}
		r.ruleset = wanted
	}
	return errors.Join(r.syncBalancers(n), r.syncPublicAddresses(n))
}

// syncPublicAddresses gives the operator a route to each public address, and to no other.
func (r *router) syncPublicAddresses(n *Network) error {
	wanted := map[netip.Addr]bool{}
	for _, m := range n.Machines {
		wanted[m.PublicAddress] = m.PublicAddress.IsValid()
	}
	for _, l := range n.Listeners {
		wanted[l.Address.Addr()] = l.Public
	}
	for address := range r.public {
		if !wanted[address] {
			delete(r.public, address)
			_ = r.operator.ip("route del %s dev %s", address, r.uplink) // Another network may have the address by now.
		}
	}
	for address, public := range wanted {
		if public && !r.public[address] {
			err := r.operator.ip("route replace %s via %s dev %s onlink src %s", address, gatewayAddress, r.uplink, operatorAddress)
			if err != nil {
				return err
			}
			r.public[address] = true
		}
	}
	return nil
}

// plugIn connects a new namespace to the router as the machine's eth0.
func (r *router) plugIn(m *Machine, ns *namespace) error {
	cable, mtu := link(m), r.network.Load().MTU
	err := r.ip("link add %[1]s mtu %[2]d type veth peer name eth0 mtu %[2]d netns %[3]s\nlink set %[1]s up\nroute add %[4]s dev %[1]s",
		cable, mtu, ns.path(), m.Address)
	if err != nil {
		return err
	}
	for _, prefix := range m.Ranges {
		if err := r.ip("route add %s via %s dev %s onlink", prefix, m.Address, cable); err != nil {
			return err
		}
	}
	return ns.ip("link set lo up\nlink set eth0 up\naddress add %s/32 dev eth0\nroute add default via %s dev eth0 onlink", m.Address, gatewayAddress)
}

// unplug frees the machine's address at once. The kernel takes its time over a dead namespace.
func (r *router) unplug(m *Machine) { _ = r.ip("link del %s", link(m)) }

func (r *router) close() {
	for _, b := range r.balancers {
		b.close()
	}
	_ = r.ip("link del operator") // It is missing if the router never came up.
	r.site.close()
}
