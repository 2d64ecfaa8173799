package home_test

import (
	"errors"
	"testing"

	"behest/internal/server/home"
)

func TestOneServerHasAHome(t *testing.T) {
	h := home.Home(t.TempDir())
	release, err := h.Take()
	if err != nil || !h.Taken() {
		t.Fatalf("the home is not taken: %v", err)
	}
	address := home.Address{URL: "http://127.0.0.1:7420", PID: 1}
	if err := h.Announce(address); err != nil {
		t.Fatal(err)
	}
	if _, err := h.Take(); !errors.Is(err, home.ErrTaken) || h.Address() != address {
		t.Fatalf("a second server got %v, and left the address %v", err, h.Address())
	}

	// A killed server lets go without withdrawing its address.
	if err := release(); err != nil || h.Taken() {
		t.Fatalf("the home is still taken: %v", err)
	}
	if release, err = h.Take(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = release() }()
	if got := h.Address(); got != (home.Address{URL: address.URL}) {
		t.Fatalf("the next server is announced as %v before it listens", got)
	}
}
