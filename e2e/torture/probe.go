//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
)

// probe is an agent's run with which a fault makes calls through the node that it chooses.
type probe struct {
	*torture
	ref, run, token string
	payments        int
	calling         sync.WaitGroup
}

// openProbe issues one. It is seen to its end with the load's runs.
func (t *torture) openProbe(ctx context.Context, task string) (*probe, error) {
	p := &probe{torture: t, ref: fmt.Sprint("p", len(t.probes))}
	opened := t.issue(ctx, operator, p.ref, task, object{})
	p.run = opened.Get("run").Str
	p.token = opened.Get("token").Str
	if p.token == "" {
		return nil, fmt.Errorf("a probe could not be issued: %s", opened.Raw)
	}
	t.probes = append(t.probes, p)
	return p, nil
}

func (p *probe) call(ctx context.Context, l *process, op string, args object) reply {
	params := object{"name": strings.Replace(op, ".", "_", 1), "arguments": args}
	return p.exchange(ctx, l, p.token, "POST /mcp", object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
}

// pay asks a node once for a new payment, and does not wait. It gives the payment's reference.
func (p *probe) pay(ctx context.Context, l *process, permit string) string {
	p.payments++
	ref := fmt.Sprint(p.ref, "-", p.payments)
	p.calling.Go(func() { p.call(ctx, l, opOf(permit), object{"ref": ref, "amount": 1}) })
	return ref
}

func (p *probe) payThroughEach(ctx context.Context) {
	for _, n := range p.nodes {
		p.pay(ctx, n.current.Load(), "charge")
	}
}

// revokeThrough asks one node once, and reports whether that was acknowledged.
func (p *probe) revokeThrough(ctx context.Context, l *process) bool {
	got := p.exchange(ctx, l, p.tokens[operator], "POST /v1/runs/"+p.run+"/revoke", object{})
	if got.status != http.StatusOK {
		return false
	}
	p.acks.add(ack{What: revoked, Run: p.run})
	return true
}

// promise is something that docs/fleet.md says will happen in time.
type promise int

const (
	unreadyInTime promise = iota
	revokedInTime
	leaseInTime
	readyInTime
	kindsPromised
)

var promises = [kindsPromised]struct {
	what   string
	within time.Duration
	check  check
}{
	unreadyInTime: {"a node that can commit nothing fails /readyz", 7 * time.Second, health},
	revokedInTime: {"a run is revoked though a parted node has its lock", 15 * time.Second, unblocked},
	leaseInTime:   {"a parted node's lease passes to another", 20 * time.Second, unblocked},
	readyInTime:   {"a node is ready once the database is within reach", 20 * time.Second, health},
}

// expect waits for a promise to be kept, counting from when its time began. The short form
// runs beside other tests, and so allows three times as long.
func (t *torture) expect(ctx context.Context, p promise, n *node, since time.Time, kept func() bool) {
	promised := promises[p]
	allowed := promised.within
	if t.brief {
		allowed *= 3
	}
	wasKept := poll(ctx, allowed-time.Since(since), kept)
	took := time.Since(since)
	if !wasKept || took > allowed {
		t.findings.add(promised.check, "%s: not within %s that %s", n.host.name, allowed, promised.what)
	}
	t.longest.note(p, took)
}

// longest holds the most time that each promise took.
type longest struct {
	mu   sync.Mutex
	took [kindsPromised]time.Duration
}

func (l *longest) note(p promise, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.took[p] = max(l.took[p], took)
}

func (t *torture) printLongest() {
	for p, took := range t.longest.took {
		if took > 0 {
			fmt.Fprintf(t.out, "%6.1f s  at most, until %s\n", took.Seconds(), promises[p].what)
		}
	}
}

// readiness gives the status of /readyz, or zero.
func (l *process) readiness(ctx context.Context) int {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	resp, err := l.open(ctx, "", "GET /readyz", nil)
	if err != nil {
		return 0
	}
	resp.Body.Close()
	return resp.StatusCode
}

// expectUnready leaves the nodes their clients until then, as a load balancer would.
func (t *torture) expectUnready(ctx context.Context, since time.Time, nodes ...*node) {
	for _, n := range nodes {
		l := n.current.Load()
		t.expect(ctx, unreadyInTime, n, since, func() bool { return l.readiness(ctx) == http.StatusServiceUnavailable })
	}
}

// expectReady wants each node, with no restart, to say that it is ready and to take a write.
func (t *torture) expectReady(ctx context.Context, nodes ...*node) {
	since := time.Now()
	for _, n := range nodes {
		l := n.current.Load()
		t.expect(ctx, readyInTime, n, since, func() bool {
			if l.readiness(ctx) != http.StatusOK {
				return false
			}
			wrote := t.exchange(ctx, l, t.tokens[operator], "PUT /v1/credentials/spare", object{"secret": "spare-secret"})
			return wrote.status == http.StatusOK
		})
		l.shunned.Store(false)
	}
}
