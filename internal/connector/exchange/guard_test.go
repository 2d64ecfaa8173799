package exchange

import (
	"net/netip"
	"strings"
	"testing"
)

// These tests call pure functions, and dial nothing.

func TestPrivate(t *testing.T) {
	for want, list := range map[bool]string{
		true: `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.0 100.127.255.255 127.0.0.1 127.255.0.1 168.63.129.16 169.254.169.254 172.16.0.0 172.31.255.255
			192.0.0.192 192.0.2.1 192.168.1.1 198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
			:: ::1 ::10.0.0.1 ::ffff:127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::169.254.169.254 64:ff9b:1::1 100::1 2001::1 2001:db8::1 2001:db8::1%eth0
			2002:7f00:1:: 2002:c0a8:101::1 3fff::1 5f00::1 fc00::1 fd00:ec2::254 fe80::1%eth0 fec0::1 ff02::1`,
		false: `1.1.1.1 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255
			::ffff:1.1.1.1 64:ff9b::1.1.1.1 2002:101:101:: 2001:4860::1 2606:4700::1`,
	} {
		for text := range strings.FieldsSeq(list) {
			if private(netip.MustParseAddr(text)) != want {
				t.Errorf("private(%s) is not %v", text, want)
			}
		}
	}
	if !private(netip.Addr{}) {
		t.Error("the zero address is public")
	}
}

func TestAdmit(t *testing.T) {
	const admitted, isPrivate, isOwn = "", "private network", "Behest's own"
	own := func(a netip.AddrPort) bool { return a.String() == "127.0.0.1:7420" || a.String() == "1.1.1.1:7420" }
	for _, test := range []struct {
		host, addresses string
		port            uint16
		literal         bool
		want            string
	}{
		{"a.example", "1.1.1.1 2606:4700::1", 443, false, admitted},
		{"a.example", "1.1.1.1 10.0.0.1", 443, false, isPrivate},
		{"a.example", "10.0.0.1", 443, true, isPrivate},
		{"10.0.0.1", "10.0.0.1", 443, false, isPrivate},
		{"10.0.0.1", "10.0.0.1", 443, true, admitted},
		{"fd00::1", "fd00::1", 443, true, admitted},
		{"2130706433", "127.0.0.1", 80, true, isPrivate},
		{"LocalHost", "::1 ::ffff:127.0.0.1", 80, true, admitted},
		{"localhost", "127.0.0.1", 80, false, isPrivate},
		{"localhost", "10.0.0.1", 80, true, isPrivate},
		{"a.localhost", "127.0.0.1", 80, true, isPrivate},
		{"localhost", "::1 127.0.0.1", 7420, true, isOwn},
		{"::ffff:127.0.0.1", "::ffff:127.0.0.1", 7420, true, isOwn},
		{"0.0.0.0", "0.0.0.0", 7420, true, isOwn},
		{"::", "::", 7420, true, isOwn},
		{"a.example", "1.1.1.1", 7420, false, isOwn},
	} {
		var addresses []netip.Addr
		for text := range strings.FieldsSeq(test.addresses) {
			addresses = append(addresses, netip.MustParseAddr(text))
		}
		err := admit(test.host, addresses, test.port, test.literal, own)
		if (err == nil) != (test.want == admitted) || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: %v", test, err)
		}
	}
}
