package bridge

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"behest/internal/auth/people"
	"behest/internal/door/intake"
	"behest/internal/gate"
	"behest/internal/gate/inflight"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/record/tree"
)

// MaxRequest bounds a request to a model, in bytes.
const MaxRequest = 16 << 20

const opProviderTool = "net.provider_tool"

// visit is one request to the model endpoint.
type visit struct {
	*format
	run string
	w   http.ResponseWriter
	r   *http.Request
	// begun is set once a status has gone out.
	begun bool
}

func (d *door) endpoint(f *format, serve func(*visit) *refusal) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		run, ok := d.RunOf(people.Bearer(r.Header.Get("Authorization")))
		if !ok {
			run, ok = d.RunOf(r.Header.Get("X-Api-Key"))
		}
		if !ok {
			f.refuse(w, &refusal{status: http.StatusUnauthorized, message: "send a run's token as the API key; `behest open TASK` gives one"})
			return
		}
		r, ticket, turnedAway := intake.AdmitRun(d.Budget, r, run)
		v := &visit{format: f, run: run, w: w, r: r}
		if turnedAway != nil {
			f.refuse(w, v.unread(turnedAway))
			return
		}
		defer ticket.Close()
		switch refused := serve(v); {
		case refused == nil:
		case v.begun:
			_ = v.write(gate.Part{Data: []byte(f.interruption(refused))})
		default:
			f.refuse(w, refused)
		}
	}
}

// limits refuses, unread, a large request of a run that could not make it.
func (d *door) limits(v *visit) intake.Limits {
	barred := func() *intake.Refusal {
		reason, err := d.Gate.TokenBarred(v.r.Context(), v.run)
		if err != nil || reason == nil {
			return nil // The call meets the error again, and words it.
		}
		return &intake.Refusal{Status: http.StatusForbidden, Message: reason.Message}
	}
	return intake.Limits{Size: MaxRequest, Footprint: intake.MaxFootprint, Copies: 1, Check: barred}
}

// unread words the refusal of a request that was not parsed.
func (v *visit) unread(turnedAway *intake.Refusal) *refusal {
	turnedAway.Prepare(v.w, v.r)
	refused := &refusal{status: turnedAway.Status, message: turnedAway.Message}
	if refused.status == http.StatusRequestEntityTooLarge {
		refused.message += "; shorten the conversation"
	}
	return refused
}

func (v *visit) write(part gate.Part) error {
	if part.Status != 0 {
		maps.Copy(v.w.Header(), part.Header)
		v.w.WriteHeader(part.Status)
		v.begun = true
	}
	if _, err := v.w.Write(part.Data); err != nil {
		return err
	}
	return http.NewResponseController(v.w).Flush()
}

func (d *door) relay(v *visit) *refusal {
	ctx, leave, refused := d.visits.begin(v.r.Context(), v.run)
	if refused != nil {
		return v.unread(&intake.Refusal{Status: refused.status, Message: refused.message})
	}
	defer leave()
	body, turnedAway := intake.ReadInTurn(v.r, d.limits(v))
	if turnedAway != nil {
		return v.unread(turnedAway)
	}
	ticket := inflight.From(ctx)
	// The body is garbage once it is parsed, and so are most working copies once the call is decided.
	kept := ticket.Holds(inflight.Arguments) - inflight.Cost(len(body), 0) + len(body)
	request, refused := d.check(ctx, v, body)
	ticket.Adjust(inflight.Text, 0)
	if refused != nil {
		d.Gate.CountRefusal(ctx, v.run, "", decision.CodeInvalid)
		return refused
	}
	m := request.model
	for _, args := range request.hosted {
		reply, _ := d.attend(ctx, bridgedCall{run: v.run, op: opProviderTool, args: args})
		if reply.State != tree.EffectDone {
			return refusalOf("the provider's own tool "+value.Brief(args["type"]), reply)
		}
	}
	reply, last := d.attend(ctx, bridgedCall{run: v.run, op: m.op(), args: request.args, least: request.least, kept: kept, take: v.write})
	if last != nil && last.Data != nil {
		_ = v.write(*last)
		return nil
	}
	refused = refusalOf(m.op(), reply)
	if last != nil {
		refused.status = last.Status
		maps.Copy(v.w.Header(), last.Header)
	}
	return refused
}

// check makes of a body the request that may be sent.
func (d *door) check(ctx context.Context, v *visit, body []byte) (*request, *refusal) {
	args, order, refused := parse(body)
	if refused != nil {
		return nil, refused
	}
	m, refused := d.choose(ctx, v, args["model"])
	if refused != nil {
		return nil, refused
	}
	return v.read(m, args, order, v.r.Header)
}

// model is a connector, and the name that its provider knows it by.
type model struct {
	connector, name string
	// advisor is the model that it may consult, and allowed the further fields that it takes.
	advisor string
	allowed []string
	// settings are its connector's.
	settings *config.Model
}

// modelOf gives the model of this name at a connector.
func modelOf(connector string, settings *config.Model, name string) model {
	return model{connector: connector, name: name, advisor: cmp.Or(settings.Advisor, name), allowed: settings.Allow, settings: settings}
}

func (m model) op() string { return m.connector + ".chat" }

// permitted lists the models of the visit's API for which the run's agent has a permit.
func (d *door) permitted(ctx context.Context, v *visit) ([]model, *refusal) {
	var models []model
	connectors := d.Upstreams.Current().Config.Connectors
	err := d.Ledger.ReadLive(ctx, v.run, func(_ *ledger.Snapshot, run *tree.Run) error {
		for _, name := range run.Link.Grant.Connectors() {
			c := connectors[name]
			if c == nil || c.Model == nil || c.Model.API != v.vendor {
				continue
			}
			m := modelOf(name, c.Model, c.Model.Name)
			permits := func(p *grant.Permit) bool { return p.Via == nil && slices.Contains(p.Ops, m.op()) }
			if slices.ContainsFunc(run.Link.Grant.Permits, permits) {
				models = append(models, m)
			}
		}
		return nil
	})
	if err != nil {
		return nil, refusalOf("", gate.Refusal(err))
	}
	return models, nil
}

// choose takes the model that is named, by its connector's name or its own, or else among a connector's choices.
// If only one connector is permitted, it also serves a request that names none, and any request if it has no choices.
func (d *door) choose(ctx context.Context, v *visit, named any) (model, *refusal) {
	models, refused := d.permitted(ctx, v)
	if refused != nil {
		return model{}, refused
	}
	if len(models) == 0 {
		message := fmt.Sprintf("the task permits no model with api: %s; add a permit such as {op: CONNECTOR.chat}", v.vendor)
		return model{}, &refusal{status: http.StatusForbidden, message: message}
	}
	for _, m := range models {
		if named == m.name || named == m.connector {
			return m, nil
		}
	}
	name, _ := named.(string)
	var names []string
	for _, m := range models {
		if m.settings.Offers(name) {
			return modelOf(m.connector, m.settings, name), nil
		}
		names = slices.Concat(names, []string{m.name}, m.settings.Choices)
	}
	if only := models[0]; len(models) == 1 && (named == nil || only.settings.Choices == nil) {
		return only, nil
	}
	message := fmt.Sprintf("the task permits no model %s; use one of %s", value.Brief(named), value.Text(names))
	return model{}, &refusal{status: http.StatusNotFound, message: message}
}
