package api

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"behest/internal/auth/access"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/problem"
)

// maxBody bounds a task in base64, with the files that it refers to and its inputs.
const maxBody = 8 << 20

// operationOf describes a route. Who may use it is the access table's to say, and one that the table lacks is closed to all.
func operationOf(pattern, id, summary string) huma.Operation {
	method, path, _ := strings.Cut(pattern, " ")
	action := access.Action(pattern)
	return huma.Operation{
		Method:       method,
		Path:         wire.APIPath + path,
		OperationID:  id,
		Summary:      summary,
		Description:  "Open to " + action.Who().String() + ".",
		MaxBodyBytes: maxBody,
		Metadata:     map[string]any{actionKey: action},
	}
}

// register adds a route whose handler gives huma's whole output: headers, a body or a stream.
func register[In, Out any](p *Parts, op huma.Operation, handle func(caller, *In) (*Out, error)) {
	huma.Register(p.api, op, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx.Value(callerKey{}).(caller).prioritized(), in)
		if err == nil {
			return out, nil
		}
		failure := wire.ErrorOf(err)
		if failure.Status == http.StatusInternalServerError && ctx.Err() == nil {
			slog.Error("a request failed", "route", op.Metadata[actionKey], "error", err)
		}
		return nil, failure
	})
}

// route adds a route such as "POST /runs", whose answer is JSON.
func route[In, Out any](p *Parts, pattern, id, summary string, handle func(caller, *In) (Out, error)) {
	register(p, operationOf(pattern, id, summary), func(c caller, in *In) (*body[Out], error) {
		out, err := handle(c, in)
		return &body[Out]{Body: out}, err
	})
}

const jsonLines = "application/jsonl"

// streamRoute adds a route whose answer is JSON Lines. Its handler checks the request, and gives what writes the lines.
func streamRoute[In any](p *Parts, pattern, id, summary string, handle func(caller, *In) (func(io.Writer) error, error)) {
	op := operationOf(pattern, id, summary)
	op.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{jsonLines: {}}}}
	register(p, op, func(c caller, in *In) (*huma.StreamResponse, error) {
		writeLines, err := handle(c, in)
		if err != nil {
			return nil, err
		}
		return &huma.StreamResponse{Body: func(to huma.Context) {
			to.SetHeader("Content-Type", jsonLines)
			if err := writeLines(p.streamTo(c, to.BodyWriter())); err != nil {
				slog.Error("an export failed", "route", pattern, "error", err)
				panic(http.ErrAbortHandler) // The status may have gone out; only a broken stream can tell the client.
			}
		}}, nil
	})
}

// ByRun names a run in a path. It is exported, as are the next two, since huma passes over an embedded type that is not.
type ByRun struct {
	Run string `path:"run"`
}

// ByID names a request, an effect, a proposal or a drill in a path.
type ByID struct {
	ID string `path:"id"`
}

// ByName names anything else in a path.
type ByName struct {
	Name string `path:"name"`
}

// The inputs that most routes take. A body of a pointer type may be left out.
type (
	none        struct{}
	body[T any] struct{ Body T }

	runAndBody[T any] struct {
		ByRun
		Body T
	}
	idAndBody[T any] struct {
		ByID
		Body T
	}
	nameAndBody[T any] struct {
		ByName
		Body T
	}
)

// optional gives a body that was left out as an empty one.
func optional[T any](body *T) *T { return cmp.Or(body, new(T)) }

// exact reads a part of a body with its numbers as they were written. The whole body has passed [value.Parse].
func exact(raw json.RawMessage) any {
	v, _ := value.Parse(raw)
	return v
}

// parseFor reads --for, which may be left out.
func parseFor(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	d, err := value.ParseDuration(text)
	if err != nil || d == 0 {
		return 0, problem.Usage.Errorf("--for takes a duration above zero, such as 10m, 2h or 7d")
	}
	return d, nil
}
