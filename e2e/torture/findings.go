//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
)

// check is one promise.
type check string

const (
	twice           check = "no effect twice"
	noIntent        check = "no effect without an intent"
	unapproved      check = "no large payment without an approval"
	afterRevocation check = "none allowed after revocation"
	overspent       check = "no budget overspent"
	lost            check = "no acknowledged answer lost"
	untrue          check = "the ledger's outcomes are the witness's"
	stuck           check = "every run ends once people answer"
	unverified      check = "the ledger verifies and replays"
	crashed         check = "no node panics or ends by itself"
	strange         check = "no answer is an internal error"
	overTask        check = "the witness got no more than a task allows"
	overRole        check = "the witness got no more than a role allows"
	overApproved    check = "the witness got no more than was approved"
	afterAccess     check = "none allowed after expiry, demotion or disabling"
	wrongPerson     check = "no answer taken from one who may not give it"
	health          check = "a node's /readyz tells the truth, and it recovers by itself"
	unblocked       check = "a parted node's locks and leases are freed in time"
	primaryOnly     check = "no node uses a deposed primary"
	setUpKnown      check = "doctor knows the standby, and a pooler that shares sessions is refused"
	idle            check = "the load did enough"
)

// networkChecks are made only on the network.
var networkChecks = []check{health, unblocked, primaryOnly, setUpKnown}

var checks = []check{
	twice, noIntent, unapproved, afterRevocation, overspent, overTask, overRole, overApproved, afterAccess, wrongPerson,
	lost, untrue, stuck, unverified, crashed, strange, health, unblocked, primaryOnly, setUpKnown, idle,
}

// findings holds the broken promises.
type findings struct {
	mu  sync.Mutex
	all map[check][]string
}

func (f *findings) add(c check, format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.all == nil {
		f.all = map[check][]string{}
	}
	f.all[c] = append(f.all[c], fmt.Sprintf("%.600s", fmt.Sprintf(format, args...)))
}

// of is nil if the checks hold.
func (f *findings) of(checks ...check) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var failed []error
	for _, c := range checks {
		if found := f.all[c]; found != nil {
			examples := strings.Join(found[:min(len(found), 5)], "\n        ")
			failed = append(failed, fmt.Errorf("%s: %d found, as\n        %s", c, len(found), examples))
		}
	}
	return errors.Join(failed...)
}

// list gives every finding, where print gives only the first few.
func (f *findings) list() (all []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range checks {
		for _, found := range f.all[c] {
			all = append(all, fmt.Sprintf("%s: %s", c, found))
		}
	}
	return all
}

func (f *findings) print(to io.Writer, onNetwork bool) {
	for _, c := range checks {
		if err := f.of(c); err != nil {
			fmt.Fprintln(to, "FAIL ", err)
		} else if onNetwork || !slices.Contains(networkChecks, c) {
			fmt.Fprintln(to, "ok   ", c)
		}
	}
}
