//go:build linux

package main

import (
	"slices"
	"sync"
	"time"
)

// What a client can be told.
const (
	issued = "issued"
	// called is an agent's answer, and unrecorded one which says that the call was not even decided.
	called     = "called"
	unrecorded = "unrecorded"
	answered   = "answered"
	revoked    = "revoked"
	signalled  = "signalled"
	ended      = "ended"
	settled    = "settled"
	// These three are about the person in By, and no run.
	hired    = "hired"
	demoted  = "demoted"
	disabled = "disabled"
)

// ack is something that Behest told a client, and must stand by.
type ack struct {
	What string    `json:"what"`
	At   time.Time `json:"at"`
	Run  string    `json:"run"`
	// Ref names a payment, or for a run the beginning of its payments' references.
	Ref     string `json:"ref,omitempty"`
	Effect  string `json:"effect,omitempty"`
	Request string `json:"request,omitempty"`
	// State is that of the call or the run, or a person's verdict, answer or role.
	State   string `json:"state,omitempty"`
	Receipt int64  `json:"receipt,omitempty"`
	// Withheld means that the agent was told the call's state and not its result, since its access had ended.
	Withheld bool   `json:"withheld,omitempty"`
	By       string `json:"by,omitempty"`
	// Op is set where only its permit was revoked.
	Op string `json:"op,omitempty"`
	// Asked is when the client first made the call, or gave the answer.
	Asked    time.Time `json:"asked,omitzero"`
	Workflow bool      `json:"workflow,omitempty"`
	// Terms is set where a dishonest run was issued.
	Terms *terms `json:"terms,omitempty"`
}

type acks struct {
	mu  sync.Mutex
	all []ack
}

func (a *acks) add(told ack) {
	told.At = time.Now()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.all = append(a.all, told)
}

func (a *acks) read() []ack {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.all)
}
