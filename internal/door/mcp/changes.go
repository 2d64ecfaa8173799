package mcp

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// glance is how often a listener's lists are compared with what it last heard, which also merges a burst of changes.
const glance = 200 * time.Millisecond

// standing is all that a run's lists depend on.
type standing struct {
	grant      int64
	connectors []string
	ended      bool
	world      *upstream.Set
	editions   upstream.Editions
}

// listen serves subscriptions/listen until the client leaves or the run ends.
func (d *Door) listen(ctx context.Context, v *visit, r *mcp.SubscriptionsListenRequest, next func(context.Context) (mcp.Result, error)) (mcp.Result, error) {
	if v.act != nil {
		// A program's answers are never streams.
		r.Params.Notifications = &mcp.NotificationSubscriptions{}
		return next(ctx)
	}
	grown, stop := d.Ledger.Watch(entry.TreeOf(v.run))
	defer stop()
	heard, err := d.standing(v, standing{}, true)
	if err != nil {
		return nil, err
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	defer context.AfterFunc(v.attached, hangUp)()
	defer context.AfterFunc(v.unheard, hangUp)()
	go func() {
		defer hangUp()
		for glances := time.Tick(glance); !heard.ended; {
			select {
			case <-glances:
			case <-ctx.Done():
				return
			}
			grew := len(grown) > 0
			if grew {
				<-grown
			}
			now, err := d.standing(v, heard, grew)
			if err != nil {
				return
			}
			announce(ctx, r.Session, heard, now)
			heard = now
		}
	}()
	return next(ctx)
}

// standing brings s up to date, and reads the run only if its ledger grew.
func (d *Door) standing(v *visit, s standing, grew bool) (_ standing, err error) {
	if grew {
		err = d.Ledger.UpdateRun(v.attached, v.run, func(_ *ledger.Tx, run *tree.Run) error {
			s.grant, s.connectors, s.ended = run.GrantEntry, run.Link.Grant.Connectors(), run.End != nil
			return nil
		})
	}
	s.world, s.editions = d.Upstreams.Current(), upstream.Editions{}
	for _, name := range s.connectors {
		e := s.world.Editions(name)
		s.editions = upstream.Editions{Tools: s.editions.Tools + e.Tools, Prompts: s.editions.Prompts + e.Prompts, Resources: s.editions.Resources + e.Resources}
	}
	return s, err
}

// announce names each list that may have changed. The SDK drops what the client did not ask to hear.
func announce(ctx context.Context, to *mcp.ServerSession, was, now standing) {
	all := was.grant != now.grant || was.world != now.world
	if all || was.editions.Tools != now.editions.Tools {
		_ = to.NotifyToolListChanged(ctx, nil)
	}
	if all || was.editions.Prompts != now.editions.Prompts {
		_ = to.NotifyPromptListChanged(ctx, nil)
	}
	if all || was.editions.Resources != now.editions.Resources {
		_ = to.NotifyResourceListChanged(ctx, nil)
	}
}

// capabilities says that lists change only where there is a stream to say it on.
func capabilities(listens bool) *mcp.ServerCapabilities {
	return &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: listens}, Prompts: &mcp.PromptCapabilities{ListChanged: listens},
		Resources: &mcp.ResourceCapabilities{ListChanged: listens}, Completions: &mcp.CompletionCapabilities{},
		Extensions: map[string]any{tasksExtension: map[string]any{}}}
}
