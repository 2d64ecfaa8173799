// Package mcp serves a run's grant over MCP. It keeps no sessions: the
// bearer token names the run, so a restart loses nothing. Start at [New].
package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/auth/people"
	"behest/internal/door/api/wire"
	"behest/internal/door/intake"
	"behest/internal/gate"
	"behest/internal/gate/inflight"
	"behest/internal/gate/recheck"
	"behest/internal/gate/request"
	"behest/internal/ledger"
	"behest/internal/panics"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run/invocation"
	"behest/internal/sandbox/process"
	"behest/internal/upstream"
)

// stateless is the first revision of MCP whose results say what sort they are.
const stateless = "2026-07-28"

const instructions = `These tools act under a grant that a person issued for one task. Call behest_grant to see what it allows. ` +
	`A call outside it is held for a person, or denied; the answer says which, and why. Behest itself carries out a held call once it ` +
	`is approved, and behest_wait gives you the result.`

// Ledger is all that this door may do with the ledger.
type Ledger interface {
	ReadLive(ctx context.Context, run string, fn func(*ledger.Snapshot, *tree.Run) error) error
	Watch(tree string) (grown <-chan struct{}, stop func())
	CopyBytes(w io.Writer, tree string, received entry.Received) error
	Now() time.Time
}

// Parts is what the tools need from above.
type Parts struct {
	Version   string
	Ledger    Ledger
	Gate      *gate.Gate
	Upstreams *upstream.Registry
	Requests  *request.Inbox
	Access    *recheck.Checker
	Budget    *inflight.Budget
	Runs      interface {
		Finish(ctx context.Context, by *people.Person, run string, output any) error
		Delegate(ctx context.Context, run string, terms map[string]any) (child string, err error)
	}
	// Align makes a run's real folders and its copies of them agree.
	Align func(ctx context.Context, run string)
	// RunOf gives the run that a token belongs to.
	RunOf   func(token string) (run string, ok bool)
	TokenOf func(run string) string
}

// Door is the Streamable HTTP endpoint of every run.
type Door struct {
	Parts
	http.Handler
	// plain answers in JSON, never as a stream.
	plain http.Handler
	// underWay holds each visit that can be cancelled, by its key.
	underWay sync.Map
}

// visit is one HTTP request from a run's agent.
type visit struct {
	// url is where it reached the server.
	run, url string
	// attached ends when the client goes away.
	attached context.Context
	// unheard ends when the client says that it no longer listens. It may also cancel the call.
	unheard               context.Context
	stopListening, cancel context.CancelFunc
	listener              gate.Listener
	// modern is set from the stateless revision on, and tasks where the client has declared that extension.
	modern, tasks bool
	// confined is set for an agent in a sandbox.
	confined bool
	// act is set for a program, which has only some of Behest's own tools.
	act   *invocation.Process
	tools []string
	// answering has the messages of a batch answered one at a time, since they share the visit and its ticket.
	answering sync.Mutex
	// unwritten is a very large reply, which is delivered only if all of it is written.
	unwritten atomic.Pointer[gate.Reply]
}

type visitKey struct{}

// New makes the door.
func New(parts Parts) *Door {
	d := &Door{Parts: parts}
	server := mcp.NewServer(&mcp.Implementation{Name: "behest", Version: parts.Version}, &mcp.ServerOptions{
		Capabilities: capabilities(true),
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	server.AddReceivingMiddleware(stopPanics, inTurn, d.route)
	d.addTasks(server)
	only := func(*http.Request) *mcp.Server { return server }
	// A browser that a rebound name has led here has no token, and a proxy in front has a host of its own.
	options := mcp.StreamableHTTPOptions{Stateless: true, DisableLocalhostProtection: true}
	streaming, plain := options, options
	streaming.StreamKeepAlive = heartbeat
	plain.JSONResponse = true
	d.plain = mcp.NewStreamableHTTPHandler(only, &plain)
	d.Handler = http.NewCrossOriginProtection().Handler(d.withToken(mcp.NewStreamableHTTPHandler(only, &streaming)))
	return d
}

// inTurn has one message of a request answered at a time, and keeps the request's ticket for one that outlasts its client.
func inTurn(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		v := ctx.Value(visitKey{}).(*visit)
		release := inflight.From(v.attached).Keep()
		defer release()
		v.answering.Lock()
		defer v.answering.Unlock()
		// A batch's answers are all kept until its last, which could otherwise wait for an hour.
		if inflight.From(v.attached).ResultRoom() > 0 && !strings.HasPrefix(method, "notifications/") {
			return nil, errors.New("nothing was done, since an earlier message of this batch has a large answer; send this one by itself")
		}
		return next(ctx, method, request)
	}
}

// stopPanics is needed because the SDK runs handlers on goroutines of its own, where net/http stops nothing.
func stopPanics(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (_ mcp.Result, err error) {
		defer panics.Recover(func(cause error) { err = fmt.Errorf("%w; a call that this request made may have happened", cause) })
		return next(ctx, method, request)
	}
}

// withToken serves the run that a request's token names.
func (d *Door) withToken(transport http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		run, ok := d.RunOf(people.Bearer(r.Header.Get("Authorization")))
		if !ok {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send a run's token as `Authorization: Bearer TOKEN`; `behest open TASK` gives one", http.StatusUnauthorized)
			return
		}
		scheme := "https://"
		if r.TLS == nil {
			scheme = "http://"
		}
		d.serve(transport, w, r, &visit{run: run, url: scheme + r.Host, confined: r.Header.Get(process.ConfinedHeader) != ""})
	}
}

func (d *Door) serve(transport http.Handler, w http.ResponseWriter, r *http.Request, v *visit) {
	r, ticket, refusal := intake.AdmitRun(d.Budget, r, v.run)
	if refusal != nil {
		refuse(w, r, refusal)
		return
	}
	defer ticket.Close()
	body, refusal := d.read(r, v)
	if refusal != nil {
		ticket.EndTurn()
		refuse(w, r, refusal)
		return
	}
	v.attached = r.Context()
	v.unheard = context.Background()
	if digest, ofBytes := strings.CutPrefix(r.URL.Path, wire.BytesPath); ofBytes {
		ticket.EndTurn()
		d.download(w, r, v, digest)
		return
	}
	d.noteCancellation(v, body)
	transport.ServeHTTP(intake.Answering(w, ticket), r.WithContext(context.WithValue(r.Context(), visitKey{}, v)))
	// net/http ends a request's context when a write fails.
	if reply := v.unwritten.Load(); reply != nil && v.attached.Err() == nil {
		d.Gate.Delivered(*reply)
	}
}

func (d *Door) call(v *visit, params *mcp.CallToolParamsRaw) mcp.Result {
	var hold *time.Duration
	if v.tasks {
		hold = new(time.Duration)
	}
	// The call may read what its caller has just written, and its caller what the call has.
	d.Align(v.attached, v.run)
	reply := d.callTool(v, params, hold)
	d.Align(v.attached, v.run)
	if v.tasks && reply.State == tree.EffectWaiting {
		return taskOf(reply, "task")
	}
	ticket := inflight.From(v.attached)
	if room := ticket.ResultRoom(); room >= inflight.Heavy {
		_ = ticket.TakeTurn(v.attached, room) // Wording it is heavy work. If the client has gone, nothing is written.
	}
	return d.deliver(v, reply)
}

// maxKey bounds, in bytes, the key that an agent gives a call.
const maxKey = 1000

// callTool runs one of Behest's own tools, or has the gate make the call.
func (d *Door) callTool(v *visit, params *mcp.CallToolParamsRaw, hold *time.Duration) gate.Reply {
	if own := ownTools[params.Name]; own != nil && v.sees(params.Name) {
		return own.run(d, v, params.Arguments, hold)
	}
	given := params.Meta["behest/key"]
	key, isText := given.(string)
	if given != nil && !isText || len(key) > maxKey {
		return invalid(fmt.Errorf(`_meta["behest/key"] must be a string of at most %d bytes`, maxKey))
	}
	claim, _ := params.Meta["behest/claim"].(string)
	return d.send(v, gate.Call{
		Run:   v.run,
		Op:    d.operation(v, params.Name),
		Args:  params.Arguments,
		Key:   key,
		Claim: fmt.Sprintf("%.2000s", claim),
		Hold:  hold,
	})
}
