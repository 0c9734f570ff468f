package gce

import (
	"net/http"
	"net/netip"
	"slices"

	"go4.org/netipx"
)

// A pool hands out blocks of an address range.
type pool struct {
	cidr netip.Prefix
	used []netip.Prefix // sorted
	next netip.Addr     // freed blocks are not reused at once, so that a replaced host has a new address
}

func (p *pool) position(block netip.Prefix) int {
	i, _ := slices.BinarySearchFunc(p.used, block, func(a, b netip.Prefix) int { return a.Addr().Compare(b.Addr()) })
	return i
}

// claim takes a given block if it is free.
func (p *pool) claim(block netip.Prefix) bool {
	i := p.position(block)
	if !p.cidr.Contains(block.Addr()) || block.Bits() < p.cidr.Bits() ||
		i < len(p.used) && p.used[i].Overlaps(block) || i > 0 && p.used[i-1].Overlaps(block) {
		return false
	}
	p.used = slices.Insert(p.used, i, block)
	return true
}

// allocate takes any free block with a prefix length.
func (p *pool) allocate(bits int) (netip.Prefix, bool) {
	for _, from := range []netip.Addr{p.next, p.cidr.Addr()} {
		for addr := from; p.cidr.Contains(addr); {
			block := netip.PrefixFrom(addr, bits).Masked()
			addr = netipx.PrefixLastIP(block).Next()
			if p.claim(block) {
				p.next = addr
				return block, true
			}
		}
	}
	return netip.Prefix{}, false
}

func (p *pool) release(block netip.Prefix) {
	if i := p.position(block); i < len(p.used) && p.used[i] == block {
		p.used = slices.Delete(p.used, i, i+1)
	}
}

// leases are the blocks that one resource holds.
type leases []lease

type lease struct {
	pool  *pool
	block netip.Prefix
}

func (l leases) release() {
	for _, lease := range l {
		lease.pool.release(lease.block)
	}
}

// take adds to l a block of p: the one named by "ADDRESS" or "ADDRESS/BITS", or any for "" or "/BITS".
func (l *leases) take(p *pool, want string) (netip.Prefix, error) {
	block, err := parseBlock(want)
	if err != nil {
		return block, invalid("Invalid IP address or range '%s'.", want)
	}
	var ok bool
	if block.Addr().IsUnspecified() {
		if block, ok = p.allocate(block.Bits()); !ok {
			return block, failure(http.StatusBadRequest, "ipSpaceExhausted", "IP space of '%s' is exhausted.", p.cidr)
		}
	} else if !p.claim(block) {
		return block, invalid("The IP address or range '%s' is in use, or outside '%s'.", want, p.cidr)
	}
	*l = append(*l, lease{p, block})
	return block, nil
}

func parseBlock(text string) (netip.Prefix, error) {
	if text == "" || text[0] == '/' {
		text = "0.0.0.0" + text
	}
	if addr, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(addr, 32), nil
	}
	return netip.ParsePrefix(text)
}
