package transport

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Guard keeps scanned repositories from steering requests at loopback,
// link-local or private addresses. A nil Guard allows everything.
type Guard struct {
	// Lookup replaces the system's resolver. Set it before the first use.
	Lookup func(ctx context.Context, host string) ([]netip.Addr, error)

	allowed map[string]bool
}

// NewGuard allows the hosts (name or name:port) that the operator named. A name
// without a port is allowed on every port.
func NewGuard(allowed ...string) *Guard {
	g := &Guard{
		allowed: map[string]bool{},
		Lookup: func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		},
	}
	for _, host := range allowed {
		u := url.URL{Host: host}
		g.allowed[net.JoinHostPort(canonicalHost(u.Hostname()), u.Port())] = true
	}
	return g
}

func canonicalHost(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

// C libraries read 2130706433 and 0x7f.1 as addresses, and answer for
// *.localhost without asking DNS, so a look-up here would not see what they reach.
var localName = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*|localhost)$`)

// Names reports whether the operator named the host.
func (g *Guard) Names(host, port string) bool {
	name := canonicalHost(host)
	return g != nil && (g.allowed[net.JoinHostPort(name, "")] || g.allowed[net.JoinHostPort(name, port)])
}

// Resolve returns the addresses at which host may be reached; the caller must
// connect to these and not look the name up again. It returns none for a host
// that needs no check. A forbidden host matches [ErrDenied].
func (g *Guard) Resolve(ctx context.Context, host, port string) ([]netip.Addr, error) {
	if g == nil || g.Names(host, port) {
		return nil, nil
	}
	name := canonicalHost(host)
	var addrs []netip.Addr
	if addr, err := netip.ParseAddr(name); err == nil {
		addrs = append(addrs, addr)
	} else if !localName.MatchString(name) {
		if addrs, err = g.Lookup(ctx, host); err != nil {
			return nil, err
		}
	}
	if len(addrs) == 0 || slices.ContainsFunc(addrs, isInternal) {
		return nil, fmt.Errorf("%w: %s is a loopback, link-local or private address, and neither the operator's configuration nor its credentials name it", ErrDenied, host)
	}
	return addrs, nil
}

var (
	// Ranges that netip calls global although they are not on the internet.
	reserved = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("::/96"),
		netip.MustParsePrefix("64:ff9b:1::/48"),
		netip.MustParsePrefix("2002::/16"),
		netip.MustParsePrefix("fec0::/10"),
	}
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

func isInternal(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return !addr.IsGlobalUnicast() || addr.IsPrivate() ||
		slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// Port returns the port that a URL reaches, written or not.
func Port(u *url.URL) string {
	if port := u.Port(); port != "" {
		return port
	}
	return map[string]string{"http": "80", "https": "443", "ssh": "22", "git": "9418"}[u.Scheme]
}

// SameOrigin reports whether a credential for one URL may go to the other.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && Port(a) == Port(b)
}
