package exchange

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// dialTimeout is for each of a host's addresses, so that a dead one leaves time for the next.
const dialTimeout = 5 * time.Second

var (
	globalUnicast = netip.MustParsePrefix("2000::/3")
	nat64         = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour     = netip.MustParsePrefix("2002::/16")
	loopbacks     = []netip.Addr{netip.MustParseAddr("127.0.0.1"), netip.IPv6Loopback()}

	// special follows IANA's registries of special-purpose addresses.
	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("10.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"), // carrier-grade NAT
		netip.MustParsePrefix("127.0.0.0/8"),
		netip.MustParsePrefix("168.63.129.16/32"), // public, but Azure's virtual machines find their host there
		netip.MustParsePrefix("169.254.0.0/16"),
		netip.MustParsePrefix("172.16.0.0/12"),
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("192.0.2.0/24"),
		netip.MustParsePrefix("192.88.99.0/24"),
		netip.MustParsePrefix("192.168.0.0/16"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("198.51.100.0/24"),
		netip.MustParsePrefix("203.0.113.0/24"),
		netip.MustParsePrefix("224.0.0.0/3"), // multicast, reserved and broadcast
		netip.MustParsePrefix("2001::/23"),   // holds Teredo
		netip.MustParsePrefix("2001:db8::/32"),
		netip.MustParsePrefix("3fff::/20"),
	}
)

// private reports whether a is anything but a public address. One that stands
// for an IPv4 address is judged as that address.
func private(a netip.Addr) bool {
	a = plain(a)
	switch b := a.As16(); {
	case nat64.Contains(a):
		a = netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(a):
		a = netip.AddrFrom4([4]byte(b[2:]))
	}
	if !a.Is4() && !globalUnicast.Contains(a) {
		return true
	}
	return slices.ContainsFunc(special, func(p netip.Prefix) bool { return p.Contains(a) })
}

func plain(a netip.Addr) netip.Addr { return a.Unmap().WithZone("") }

// admit refuses a host unless every one of its addresses may be reached. Its
// error names no address, so that a caller cannot map a private network.
func admit(host string, addresses []netip.Addr, port uint16, literal bool, own func(netip.AddrPort) bool) error {
	isOwn := func(a netip.Addr) bool { return own(netip.AddrPortFrom(a, port)) }
	written, _ := netip.ParseAddr(host)
	for _, a := range addresses {
		a = plain(a)
		named := a == plain(written) || a.IsLoopback() && strings.EqualFold(host, "localhost")
		if private(a) && (!literal || !named) {
			return fmt.Errorf("%s is on a private network; only a permit that names an IP address or localhost reaches one", host)
		}
		// The system takes the unspecified address to mean loopback.
		if isOwn(a) || a.IsUnspecified() && slices.ContainsFunc(loopbacks, isOwn) {
			return fmt.Errorf("port %d of %s is Behest's own, and no permit reaches it", port, host)
		}
	}
	return nil
}

// Guard keeps a host that an agent names from leading to a private address, or to Behest.
type Guard struct {
	// Own reports Behest's own listeners. It is given no zone and no IPv4-mapped address.
	Own    func(netip.AddrPort) bool
	Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Dial looks a name up once, and connects only to the addresses that it checked.
// Literal is that of [connector.Call].
func (g Guard) Dial(ctx context.Context, address string, literal bool) (net.Conn, error) {
	host, digits, _ := net.SplitHostPort(address)
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return nil, errors.New("the port is not a number up to 65535")
	}
	addresses, err := g.addressesOf(ctx, host)
	if err != nil {
		return nil, err
	}
	if err := admit(host, addresses, uint16(port), literal, g.Own); err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: dialTimeout}
	lastErr := errors.New("the host has no address")
	for _, a := range addresses {
		conn, err := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(a.Unmap(), uint16(port)).String())
		if err == nil {
			return conn, nil
		}
		lastErr = err
	}
	return nil, lastErr
}

// addressesOf gives the address that host is, or else looks it up.
func (g Guard) addressesOf(ctx context.Context, host string) ([]netip.Addr, error) {
	if written, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{written}, nil
	}
	return g.Lookup(ctx, "ip", host)
}
