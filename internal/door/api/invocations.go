package api

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"behest/internal/door/api/wire"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
	"behest/internal/learn/eval"
	"behest/internal/problem"
	"behest/internal/run"
)

func (p *Parts) invocationRoutes() {
	route(p, "GET /invocations", "list-invocations", "List the invocations of Acts in the caller's runs, newest first",
		func(c caller, in *eval.Filter) ([]eval.Invocation, error) {
			if err := p.selectable(c, in); err != nil {
				return nil, err
			}
			return p.Invocations.List(c, c.Person, *in)
		})
	route(p, "POST /runs/{run}/labels", "label-invocation", "Say whether what an Act did was right", func(c caller, in *struct {
		ByRun
		Body eval.Label
	}) (eval.Invocation, error) {
		return p.label(c, in.Run, in.Body)
	})
	route(p, "GET /stats/acts", "count-invocations", "Count the invocations in the caller's runs, by Act version", func(c caller, in *struct {
		Act string `query:"act"`
	}) ([]eval.Tally, error) {
		return p.Invocations.Stats(c, c.Person, in.Act)
	})
	route(p, "POST /evals", "start-eval", "Start a run that tries a file's Acts on labelled envelopes", p.eval)
	route(p, "GET /evals/{run}", "show-eval", "Say what got better and worse, once an eval's run has ended", func(c caller, in *ByRun) (eval.Report, error) {
		return p.Invocations.Report(c, c.Person, in.Run)
	})
	export := operationOf("GET /envelopes", "export-envelopes", "Export the envelopes in the caller's runs, with their labels, as JSON Lines")
	export.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{"application/jsonl": {}}}}
	huma.Register(p.api, export, p.envelopes)
}

func (p *Parts) label(c caller, id string, l eval.Label) (eval.Invocation, error) {
	v, err := p.Invocations.Labelled(c, c.Person, id, l)
	if err != nil {
		return eval.Invocation{}, err
	}
	label := run.Label{Step: v.Step, Act: v.Act, Version: v.Version, Attempt: v.Attempt, Verdict: l.Label, Note: l.Note}
	return v, p.Coordinator.Label(c, c.Person, id, label)
}

// selectable refuses a filter that names a run which the caller may not see.
func (p *Parts) selectable(c caller, f *eval.Filter) (err error) {
	if f.Run != "" {
		_, err = p.visible(c, f.Run)
	}
	return err
}

func (p *Parts) eval(c caller, in *body[wire.EvalRequest]) (eval.Report, error) {
	// With no version in force, the model calls would go without the rules that the operator meant them to have.
	if accepted, badConfig := p.Config(); badConfig != nil && !accepted {
		return eval.Report{}, badConfig
	}
	budget := grant.Budget{}
	for meter, text := range in.Body.Budget {
		most, err := value.ParseDecimal(text)
		if err != nil || most.Sign() < 0 {
			return eval.Report{}, problem.Usage.Errorf("the budget of %s must be a number from 0 up, such as tokens=50000", meter)
		}
		budget[meter] = grant.Limit{Max: most}
	}
	file, err := in.Body.Load()
	if err == nil {
		err = p.selectable(c, &in.Body.Filter)
	}
	if err != nil {
		return eval.Report{}, err
	}
	issued, err := p.Invocations.Prepare(c, c.Person, file, in.Body.Filter, budget, p.Upstreams.Setting(c, p.Upstreams.Current()))
	if err != nil {
		return eval.Report{}, err
	}
	run, err := p.Coordinator.IssueEval(c, c.Person, issued)
	if err != nil {
		return eval.Report{}, err
	}
	return p.Invocations.Report(c, c.Person, run)
}

func (p *Parts) envelopes(ctx context.Context, in *eval.Filter) (*huma.StreamResponse, error) {
	c := ctx.Value(callerKey{}).(caller)
	if err := p.selectable(c, in); err != nil {
		return nil, wire.ErrorOf(err)
	}
	return &huma.StreamResponse{Body: func(to huma.Context) {
		to.SetHeader("Content-Type", "application/jsonl")
		out := p.streamTo(c, to.BodyWriter())
		err := p.Invocations.Envelopes(ctx, c.Person, *in, func(x *eval.Envelope) error {
			_, err := fmt.Fprintln(out, value.Text(x))
			return err
		})
		if err != nil {
			slog.Error("envelopes could not be exported", "error", err)
			panic(http.ErrAbortHandler) // The status may have gone out; only a broken stream can tell the client.
		}
	}}, nil
}
