package mcp

import (
	"context"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/gate/inflight"
	"behest/internal/ledger"
	"behest/internal/panics"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// compareEvery is how often a listener's lists are compared with what it last heard, which also merges a burst of changes.
const compareEvery = 200 * time.Millisecond

// listState is all that a run's lists depend on.
type listState struct {
	grant      int64
	connectors []string
	ended      bool
	set        *upstream.Set
	changes    upstream.ChangeCounts
}

// handler serves a request in the SDK's own way.
type handler func(context.Context) (mcp.Result, error)

// listen serves subscriptions/listen until the client leaves or the run ends.
func (d *Door) listen(ctx context.Context, v *visit, r *mcp.SubscriptionsListenRequest, next handler) (mcp.Result, error) {
	if v.act != nil {
		// A program's answers are never streams.
		r.Params.Notifications = &mcp.NotificationSubscriptions{}
		return next(ctx)
	}
	if inflight.From(v.attached).Oversize() {
		return nil, errors.New("this request is too large to be kept open; send only the notifications that you want")
	}
	grown, stop := d.Ledger.Watch(entry.TreeOf(v.run))
	defer stop()
	heard, err := d.listState(v, listState{}, true)
	if err != nil {
		return nil, err
	}
	inflight.From(v.attached).EndTurn()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	defer context.AfterFunc(v.attached, hangUp)()
	defer context.AfterFunc(v.unheard, hangUp)()
	panics.Go(func() {
		defer hangUp()
		d.announceChanges(ctx, v, r.Session, heard, grown)
	})
	return next(ctx)
}

// announceChanges tells a client of each change since what it has heard, until ctx or the run ends.
func (d *Door) announceChanges(ctx context.Context, v *visit, to *mcp.ServerSession, heard listState, grown <-chan struct{}) {
	ticks := time.Tick(compareEvery)
	for !heard.ended {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		grew := len(grown) > 0
		if grew {
			<-grown
		}
		now, err := d.listState(v, heard, grew)
		if err != nil {
			return
		}
		announce(ctx, to, heard, now)
		heard = now
	}
}

// listState brings s up to date, and reads the run only if its ledger grew.
func (d *Door) listState(v *visit, s listState, grew bool) (listState, error) {
	if grew {
		err := d.Ledger.ReadLive(v.attached, v.run, func(_ *ledger.Snapshot, run *tree.Run) error {
			s.grant = run.GrantEntry
			s.connectors = run.Link.Grant.Connectors()
			s.ended = run.End != nil
			return nil
		})
		if err != nil {
			return s, err
		}
	}
	s.set = d.Upstreams.Current()
	s.changes = upstream.ChangeCounts{}
	for _, name := range s.connectors {
		e := s.set.ChangeCounts(name)
		s.changes.Tools += e.Tools
		s.changes.Prompts += e.Prompts
		s.changes.Resources += e.Resources
	}
	return s, nil
}

// announce names each list that may have changed. The SDK drops what the client did not ask to hear.
func announce(ctx context.Context, to *mcp.ServerSession, was, now listState) {
	all := was.grant != now.grant || was.set != now.set
	if all || was.changes.Tools != now.changes.Tools {
		_ = to.NotifyToolListChanged(ctx, nil)
	}
	if all || was.changes.Prompts != now.changes.Prompts {
		_ = to.NotifyPromptListChanged(ctx, nil)
	}
	if all || was.changes.Resources != now.changes.Resources {
		_ = to.NotifyResourceListChanged(ctx, nil)
	}
}

// capabilities says that lists change only where there is a stream to say it on.
func capabilities(listens bool) *mcp.ServerCapabilities {
	return &mcp.ServerCapabilities{
		Tools:       &mcp.ToolCapabilities{ListChanged: listens},
		Prompts:     &mcp.PromptCapabilities{ListChanged: listens},
		Resources:   &mcp.ResourceCapabilities{ListChanged: listens},
		Completions: &mcp.CompletionCapabilities{},
		Extensions:  map[string]any{tasksExtension: map[string]any{}},
	}
}
