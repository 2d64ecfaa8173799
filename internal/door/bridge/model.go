package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	"behest/internal/auth/people"
	"behest/internal/gate"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/tree"
)

// MaxRequest bounds a request to a model, in bytes.
const MaxRequest = 16 << 20

const opProviderTool = "net.provider_tool"

// stall is how long a client may leave a part of its answer unread.
const stall = time.Minute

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
		v := &visit{format: f, run: run, w: w, r: r}
		switch refused := serve(v); {
		case refused == nil:
		case v.begun:
			_ = v.write(gate.Part{Data: []byte(f.interruption(refused))})
		default:
			f.refuse(w, refused)
		}
	}
}

func (v *visit) body() ([]byte, *refusal) {
	body, err := io.ReadAll(http.MaxBytesReader(v.w, v.r.Body, MaxRequest))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		message := fmt.Sprintf("the request is larger than %d MiB; shorten the conversation", MaxRequest>>20)
		return nil, &refusal{status: http.StatusRequestEntityTooLarge, message: message}
	}
	if err != nil {
		return nil, invalid("the request broke off")
	}
	return body, nil
}

func (v *visit) write(part gate.Part) error {
	if part.Status != 0 {
		maps.Copy(v.w.Header(), part.Header)
		v.w.WriteHeader(part.Status)
		v.begun = true
	}
	control := http.NewResponseController(v.w)
	_ = control.SetWriteDeadline(time.Now().Add(stall))
	if _, err := v.w.Write(part.Data); err != nil {
		return err
	}
	return control.Flush()
}

func (d *door) relay(v *visit) *refusal {
	ctx, leave, refused := d.visits.begin(v.r.Context(), v.run)
	if refused != nil {
		return refused
	}
	defer leave()
	body, refused := v.body()
	if refused != nil {
		return refused
	}
	args, order, refused := parse(body)
	if refused != nil {
		return refused
	}
	m, refused := d.choose(ctx, v, args["model"])
	if refused != nil {
		return refused
	}
	request, refused := v.read(m, args, order, v.r.Header)
	if refused != nil {
		return refused
	}
	for _, args := range request.hosted {
		reply, _ := d.attend(ctx, bridgedCall{run: v.run, op: opProviderTool, args: args})
		if reply.State != tree.EffectDone {
			return refusalOf("the provider's own tool "+value.Brief(args["type"]), reply)
		}
	}
	reply, last := d.attend(ctx, bridgedCall{run: v.run, op: m.op(), args: request.args, least: request.least, take: v.write})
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

// model is a connector, and the name that its provider knows it by.
type model struct {
	connector, name string
	// advisor is the model that it may consult, and allowed the further fields that it takes.
	advisor string
	allowed []string
}

func (m model) op() string { return m.connector + ".chat" }

// permitted lists the models of the visit's API for which the run's agent has a permit.
func (d *door) permitted(ctx context.Context, v *visit) ([]model, *refusal) {
	var models []model
	config := d.Upstreams.Current().Config
	err := d.Ledger.ReadLive(ctx, v.run, func(_ *ledger.Snapshot, run *tree.Run) error {
		for _, name := range run.Link.Grant.Connectors() {
			c := config.Connectors[name]
			if c == nil || c.Model == nil || c.Model.API != v.vendor {
				continue
			}
			m := model{connector: name, name: c.Model.Name, advisor: cmp.Or(c.Model.Advisor, c.Model.Name), allowed: c.Model.Allow}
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

// choose takes the only model, or else the one that is named, by its connector's name or its own.
func (d *door) choose(ctx context.Context, v *visit, named any) (model, *refusal) {
	models, refused := d.permitted(ctx, v)
	if refused != nil {
		return model{}, refused
	}
	if len(models) == 0 {
		message := fmt.Sprintf("the task permits no model with api: %s; add a permit such as {op: CONNECTOR.chat}", v.vendor)
		return model{}, &refusal{status: http.StatusForbidden, message: message}
	}
	var names []string
	for _, m := range models {
		if len(models) == 1 || named == m.name || named == m.connector {
			return m, nil
		}
		names = append(names, m.name)
	}
	message := fmt.Sprintf("the task permits no model %s; use one of %s", value.Brief(named), value.Text(names))
	return model{}, &refusal{status: http.StatusNotFound, message: message}
}
