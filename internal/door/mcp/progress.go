package mcp

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/gate"
	"behest/internal/panics"
)

// heartbeat is how often a call that is still under way says so.
const heartbeat = 3 * time.Second

// nudge is the least by which progress moves. The protocol wants it always to
// grow, and a heartbeat must not run ahead of the upstream's own count.
const nudge = 1e-6

// reporter tells a client that asked for it how its request is going.
type reporter struct {
	session *mcp.ServerSession
	token   any

	mu   sync.Mutex
	last gate.Progress
}

// reportTo gives the means to pass progress on, and sends heartbeats until ctx ends.
func reportTo(ctx context.Context, request mcp.Request) func(gate.Progress) {
	token := request.GetParams().GetMeta()["progressToken"]
	if token == nil {
		return nil
	}
	r := &reporter{session: request.GetSession().(*mcp.ServerSession), token: token, last: gate.Progress{Progress: -nudge}}
	panics.Go(func() {
		beats := time.Tick(heartbeat)
		for {
			select {
			case <-beats:
				r.report(ctx, gate.Progress{Message: "waiting for the call, or for a person"})
			case <-ctx.Done():
				return
			}
		}
	})
	return func(p gate.Progress) { r.report(ctx, p) }
}

func (r *reporter) report(ctx context.Context, p gate.Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.Progress <= r.last.Progress {
		p.Progress = max(r.last.Progress+nudge, math.Nextafter(r.last.Progress, math.MaxFloat64))
		p.Total = r.last.Total
	}
	r.last = p
	params := &mcp.ProgressNotificationParams{ProgressToken: r.token, Progress: p.Progress, Total: p.Total, Message: p.Message}
	_ = r.session.NotifyProgress(ctx, params)
}
