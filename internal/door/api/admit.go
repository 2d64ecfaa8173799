package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"behest/internal/audit/why"
	"behest/internal/auth/access"
	"behest/internal/auth/apikey"
	"behest/internal/auth/people"
	"behest/internal/door/api/wire"
	"behest/internal/door/intake"
	"behest/internal/gate/inflight"
	"behest/internal/kernel/value"
	"behest/internal/ledger/index"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/run/trigger"
)

// actionKey is where a route's metadata has its [access.Action].
const actionKey = "action"

// caller is the person behind a request, with the request's context.
type caller struct {
	context.Context
	people.Person
	// origin is the URL at which they reached the server.
	origin string
	// key is set for a backend, whose Person has its owner's name and no role.
	key *trigger.Trigger

	token  string
	action access.Action
	// run and effect are those that the path names, if any.
	run, effect string
}

type callerKey struct{}

type personKey struct{}

// As marks a request that is made within the process, for a person whom its maker has authenticated.
// It then has that person's rights, and needs no token.
func As(ctx context.Context, p people.Person) context.Context {
	return context.WithValue(ctx, personKey{}, p)
}

// admitRequest lets in those whom the access table allows. It runs before a body is read.
func (p *Parts) admitRequest(ctx huma.Context, next func(huma.Context)) {
	c, err := p.admit(callerOf(ctx))
	if err != nil {
		status := wire.ErrorOf(err).Status
		if status == http.StatusUnauthorized {
			ctx.SetHeader("WWW-Authenticate", "Bearer")
		}
		_ = huma.WriteErr(p.api, ctx, status, err.Error())
		return
	}
	r, w := humago.Unwrap(ctx)
	ticket := intake.AdmitPerson(p.Budget, r, c.Name)
	defer ticket.Close()
	if refusal := readBody(r, ticket); refusal != nil {
		ticket.Adjust(inflight.Text, 0)
		refusal.Prepare(w, r)
		_ = huma.WriteErr(p.api, ctx, refusal.Status, refusal.Message)
		return
	}
	next(huma.WithValue(ctx, callerKey{}, c))
}

// readBody takes a request's body within the budget, and leaves it for huma to read again.
func readBody(r *http.Request, ticket *inflight.Ticket) *intake.Refusal {
	if r.Body == nil {
		return nil
	}
	body, _, refusal := intake.Read(r, ticket, intake.Limits{Size: maxBody, Footprint: value.MaxFootprint, Copies: 2})
	if refusal != nil {
		return refusal
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return nil
}

// callerOf takes from a request what it claims, none of which is checked yet.
func callerOf(ctx huma.Context) caller {
	c := caller{
		Context: ctx.Context(),
		origin:  "http://" + ctx.Host(),
		token:   people.Bearer(ctx.Header("Authorization")),
		action:  ctx.Operation().Metadata[actionKey].(access.Action),
		run:     ctx.Param("run"),
	}
	if ctx.TLS() != nil {
		c.origin = "https://" + ctx.Host()
	}
	switch c.action {
	case "GET /effects/{effect}/why":
		c.effect = ctx.Param("effect")
	case "POST /effects/{id}/settle":
		c.effect = ctx.Param("id")
	case "GET /runs/{run}/log":
		if c.run == entry.HomeTree {
			c.action = access.ReadHomeLog
			c.run = ""
		}
	}
	return c
}

// admit finds out who is calling, and refuses them unless they may take their action.
// A handler that has waited calls it again before it answers.
func (p *Parts) admit(c caller) (caller, error) {
	c, err := p.authenticate(c)
	if err != nil {
		return c, err
	}
	return c, p.authorize(c)
}

func (p *Parts) authenticate(c caller) (caller, error) {
	if person, inProcess := c.Value(personKey{}).(people.Person); inProcess {
		c.Person = person
		return c, nil
	}
	if !strings.HasPrefix(c.token, apikey.Prefix) {
		person, err := p.People.Authenticate(c.token)
		c.Person = person
		return c, err
	}
	key, err := p.Keys.Authenticate(c.token)
	if err != nil {
		return c, err
	}
	c.key = key
	c.Name = key.Owner
	return c, nil
}

func (p *Parts) authorize(c caller) error {
	if c.key != nil && !c.action.Allows(access.Key|access.IssuingKey) {
		return problem.Forbidden.Errorf("a key may only issue its task, and follow and signal the runs that it issued")
	}
	if c.action.JudgedLater() {
		return nil
	}
	run, err := p.runInPath(c)
	if err != nil {
		return err
	}
	who, err := p.relation(c, run)
	if err != nil {
		return err
	}
	switch {
	case c.action.Allows(who):
		return nil
	case run.Run == "":
		return problem.Forbidden.Errorf("only an owner may do that, and %s has the role %s", c.Name, c.Role)
	case c.key != nil:
		return problem.Forbidden.Errorf("this key did not issue %s", run.Run)
	}
	return problem.Forbidden.Errorf("only the issuer of %s or an owner may do that", run.Run)
}

// runInPath finds the run that a route is about. It is empty for a route that is about the home.
func (p *Parts) runInPath(c caller) (index.Summary, error) {
	if c.run != "" {
		return p.Ledger.Run(c.run)
	}
	if c.effect == "" {
		return index.Summary{}, nil
	}
	run, err := p.Ledger.Run(entry.RunID(entry.TreeOf(c.effect)))
	if problem.Of(err) == problem.NotFound {
		return run, why.Unknown(c.effect)
	}
	return run, err
}

// relation says what a caller is to a run. A key has its owner's name, and none of their rights.
func (p *Parts) relation(c caller, run index.Summary) (access.Who, error) {
	if c.key == nil {
		return access.Of(c.Person, run.Issuer), nil
	}
	if run.Run == "" {
		return access.Key, nil
	}
	issued, err := p.Keys.Issued(c.key, run)
	if err != nil || !issued {
		return access.Key, err
	}
	return access.Key | access.IssuingKey, nil
}

// visible finds a run that the caller may read. It is for a run that is named elsewhere than in the path.
func (p *Parts) visible(c caller, id string) (index.Summary, error) {
	summary, err := p.Ledger.Run(id)
	if err != nil {
		return summary, err
	}
	who, err := p.relation(c, summary)
	if err != nil {
		return summary, err
	}
	if !access.Follow.Allows(who) {
		return summary, problem.Forbidden.Errorf("only the issuer of %s or an owner may see it", id)
	}
	return summary, nil
}

// stream is the body of a long answer. It fails within a second of its reader's losing the right to it.
type stream struct {
	parts   *Parts
	reader  caller
	to      io.Writer
	checked time.Time
}

func (p *Parts) streamTo(c caller, to io.Writer) *stream {
	return &stream{parts: p, reader: c, to: to, checked: p.Ledger.Now()}
}

func (s *stream) Write(data []byte) (int, error) {
	if now := s.parts.Ledger.Now(); now.Sub(s.checked).Abs() >= time.Second {
		again, err := s.parts.admit(s.reader)
		if err != nil {
			return 0, err
		}
		if again.Role != s.reader.Role {
			return 0, problem.Forbidden.Errorf("the role of %s has changed", again.Name)
		}
		s.checked = now
	}
	return s.to.Write(data)
}
