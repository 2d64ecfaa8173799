//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"behest/internal/connector/broker"
)

// killBrokers kills a node's brokers, and leaves the node running. Two times in three that is just
// after a call has connected to the witness, and otherwise at any moment.
func (t *torture) killBrokers(ctx context.Context, d dice, l *process) {
	var brokers []*os.Process
	await(ctx, 2*time.Second, func() bool {
		brokers = l.brokers()
		return len(brokers) > 0
	})
	if d.percent(67) {
		connected := make(chan struct{})
		t.witness.onConnection.Store(new(func() { close(connected) }))
		select {
		case <-connected:
		case <-time.After(time.Second):
			t.witness.onConnection.Store(nil)
		}
	}
	pause(ctx, d.upTo(2*time.Millisecond))
	for _, b := range brokers {
		if b.Kill() == nil {
			t.note("killed the broker %d", b.Pid)
			t.counts.add(brokerKills)
		}
	}
	// The node gets time to find out by itself, before the next fault kills it too.
	pause(ctx, 100*time.Millisecond)
}

// brokers finds those of a process. Each is held by a descriptor, so that a signal cannot reach a stranger that has taken its id.
func (l *process) brokers() []*os.Process {
	var found []*os.Process
	for _, pid := range descendants(l.child.Pid) {
		held, err := os.FindProcess(pid)
		if err != nil {
			continue
		}
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		args := bytes.Split(command, []byte{0})
		if len(args) > 1 && string(args[1]) == broker.Argument {
			found = append(found, held)
		}
	}
	return found
}

func descendants(root int) []int {
	children := map[int][]int{}
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		stat, _ := os.ReadFile(file) // Its process may have ended.
		// The fields are the id, the name in brackets, the state and the parent's id.
		var pid, parent int
		var state string
		_, errID := fmt.Sscan(string(stat), &pid)
		_, errParent := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
		if errID == nil && errParent == nil {
			children[parent] = append(children[parent], pid)
		}
	}
	all := children[root]
	for i := 0; i < len(all); i++ {
		all = append(all, children[all[i]]...)
	}
	return all
}
