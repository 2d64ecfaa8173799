package fleet

import (
	"context"
	"errors"
	"net/netip"
	"testing"

	"behest/internal/problem"
	"behest/internal/store"
)

func TestAnyLost(t *testing.T) {
	self := Peer{ID: 1, Presence: store.Self}
	alive := Peer{ID: 2, Presence: store.Alive}
	silent := Peer{ID: 2, Presence: store.Silent}
	for name, c := range map[string]struct {
		before, now []Peer
		want        bool
	}{
		"nothing has changed":          {[]Peer{self, alive}, []Peer{self, alive}, false},
		"one has joined":               {[]Peer{self}, []Peer{self, alive}, false},
		"one has gone":                 {[]Peer{self, alive}, []Peer{self}, true},
		"one has fallen silent":        {[]Peer{self, alive}, []Peer{self, silent}, true},
		"one is silent when first met": {[]Peer{self}, []Peer{self, silent}, true},
		"one is still silent":          {[]Peer{self, silent}, []Peer{self, silent}, false},
		"a silent one is heard again":  {[]Peer{self, silent}, []Peer{self, alive}, false},
		"a silent one has gone":        {[]Peer{self, silent}, []Peer{self}, true},
	} {
		if got := anyLost(c.before, c.now); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestListensAt(t *testing.T) {
	at := func(host, address string) Peer {
		return Peer{Node: Node{Host: host, Addresses: []netip.AddrPort{netip.MustParseAddrPort(address)}}}
	}
	f := New(Parts{})
	f.peers.Store(&[]Peer{at(Hostname(), "192.0.2.1:7420"), at("not "+Hostname(), "192.0.2.2:7421")})
	for address, want := range map[string]bool{
		"192.0.2.1:7420": true,
		"192.0.2.2:7421": true,
		"192.0.2.2:7420": false,
		"127.0.0.1:7420": true,
		"[::]:7420":      true,
		"127.0.0.1:7421": false,
	} {
		if got := f.ListensAt(netip.MustParseAddrPort(address)); got != want {
			t.Errorf("%s: got %t", address, got)
		}
	}
}

func TestATakeOverIsRepeatedOnlyWhileTheDatabaseIsAway(t *testing.T) {
	results := []error{problem.Unavailable.Errorf("away"), errors.New("one tree is damaged"), nil}
	tries := 0
	f := New(Parts{TakeOver: func(context.Context) error {
		tries++
		return results[tries-1]
	}})
	f.NeedsTakeOver()
	for range results {
		_ = f.takeOver(t.Context())
	}
	if tries != 2 {
		t.Errorf("it was tried %d times", tries)
	}
}
