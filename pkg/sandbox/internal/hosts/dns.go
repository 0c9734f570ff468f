package hosts

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

const maxAliasChain = 8

// resolve looks a name up as a client in network sees it. The operator is in none.
func resolve(records []Record, network, name string) (addresses []netip.Addr, exists bool) {
	for range maxAliasChain {
		record, ok := findRecord(records, network, name)
		if !ok || record.Alias == "" {
			return record.Addresses, ok
		}
		name = record.Alias
	}
	return nil, false
}

// findRecord prefers a network's private record to a public one of the same name.
func findRecord(records []Record, network, name string) (found Record, ok bool) {
	for _, r := range records {
		if !strings.EqualFold(strings.TrimSuffix(r.Name, "."), strings.TrimSuffix(name, ".")) {
			continue
		}
		if slices.Contains(r.Networks, network) {
			return r, true
		}
		if len(r.Networks) == 0 {
			found, ok = r, true
		}
	}
	return found, ok
}

// serveDNS answers queries until conn is closed. It asks no other server.
func serveDNS(conn net.PacketConn, lookUp func(name string) ([]netip.Addr, bool)) {
	buffer := make([]byte, 4096)
	for {
		size, client, err := conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(buffer[:size]) != nil || len(query.Questions) != 1 {
			continue
		}
		if reply, err := answer(query, lookUp).Pack(); err == nil {
			_, _ = conn.WriteTo(reply, client) // The client asks again.
		}
	}
}

func answer(query dnsmessage.Message, lookUp func(name string) ([]netip.Addr, bool)) *dnsmessage.Message {
	question := query.Questions[0]
	reply := &dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, RecursionDesired: query.RecursionDesired, RecursionAvailable: true},
		Questions: query.Questions,
	}
	addresses, exists := lookUp(question.Name.String())
	if !exists {
		reply.RCode = dnsmessage.RCodeNameError
	}
	for _, address := range addresses {
		if question.Type == dnsmessage.TypeA && address.Is4() {
			reply.Answers = append(reply.Answers, dnsmessage.Resource{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 5},
				Body:   &dnsmessage.AResource{A: address.As4()},
			})
		}
	}
	return reply
}
