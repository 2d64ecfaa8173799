// Package api is the authenticated HTTP API. The shapes of its JSON are in package wire,
// and package client calls it. Start at [Register].
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"behest/internal/audit/stats"
	"behest/internal/auth/access"
	"behest/internal/auth/apikey"
	"behest/internal/auth/people"
	"behest/internal/auth/session"
	"behest/internal/door/api/wire"
	"behest/internal/gate"
	"behest/internal/gate/receipt"
	"behest/internal/gate/request"
	"behest/internal/kernel/value"
	"behest/internal/learn/drill"
	"behest/internal/learn/eval"
	"behest/internal/learn/proposal"
	"behest/internal/ledger"
	"behest/internal/run"
	"behest/internal/run/schedule"
	"behest/internal/run/trigger"
	"behest/internal/upstream"
)

// maxBody bounds a task in base64, with the files that it refers to and its inputs.
const maxBody = 8 << 20

// Parts is what the API serves.
type Parts struct {
	Ledger      *ledger.Ledger
	Gate        *gate.Gate
	Upstreams   *upstream.Registry
	Requests    *request.Inbox
	Receipts    *receipt.Keeper
	Coordinator *run.Coordinator
	People      *people.Registry
	Credentials Credentials
	Logins      Logins
	Triggers    *trigger.Store
	Keys        *apikey.Keys
	Schedules   *schedule.Scheduler
	Sessions    session.Store
	Drills      *drill.Trainer
	Invocations *eval.Store
	Proposals   *proposal.Finder
	Stats       *stats.Counter
	Stop        func()
	Unpause     func(ctx context.Context, by string) error
	// Ring looks at all that is due, given no tree.
	Ring   func(ctx context.Context, tree string) error
	Doctor func(context.Context) []wire.Finding
	// Verify checks the ledger, and every row that confers a right.
	Verify func(context.Context, ledger.Anchors) ledger.Verification
	// Config says what is wrong with the operator's file, and whether an earlier version is in force.
	Config func() (accepted bool, err error)
	Watchers

	api huma.API
}

// Credentials can be stored and removed, and never read.
type Credentials interface {
	Names() []string
	Set(ctx context.Context, by, name, secret string, rotation bool) error
	Remove(ctx context.Context, by, name string) error
}

func init() {
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		for _, cause := range causes {
			// A detail's own text quotes the value, which may be a secret.
			if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				message += "; " + detail.Location + ": " + detail.Message
			}
		}
		return &wire.Error{Status: status, Message: message}
	}
}

// Register adds the API under /v1, and its OpenAPI document at /openapi.json.
func Register(mux *http.ServeMux, p *Parts) {
	config := huma.DefaultConfig("Behest", "1")
	config.CreateHooks, config.DocsPath, config.SchemasPath, config.RejectUnknownQueryParameters = nil, "", "", true
	strict := huma.Format{Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: func(data []byte, into any) error {
		if _, err := value.Parse(data); err != nil {
			return err
		}
		return json.Unmarshal(data, into)
	}}
	config.Formats = map[string]huma.Format{"application/json": strict, "json": strict}
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[value.Number](), reflect.TypeFor[float64]())
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"person": {Type: "http", Scheme: "bearer", Description: "A person's token, or a key."}}
	config.Security = []map[string][]string{{"person": {}}}
	p.api = humago.New(mux, config)
	p.api.UseMiddleware(p.door)
	p.homeRoutes()
	p.loginRoutes()
	p.runRoutes()
	p.lifeRoutes()
	p.receiptRoutes()
	p.agentRoutes()
	p.requestRoutes()
	p.auditRoutes()
	p.whyRoutes()
	p.consoleRoutes()
	p.statsRoutes()
	p.repairRoutes()
	p.replayRoutes()
	p.suggestRoutes()
	p.triggerRoutes()
	p.watchRoutes()
	p.drillRoutes()
	p.invocationRoutes()
}

// operationOf describes a route. Who may use it is the access table's to say, and one that the table lacks is closed to all.
func operationOf(pattern, id, summary string) huma.Operation {
	method, path, _ := strings.Cut(pattern, " ")
	action := access.Action(pattern)
	return huma.Operation{
		Method: method, Path: wire.APIPath + path, OperationID: id, Summary: summary,
		Description:  "Open to " + action.Who().String() + ".",
		MaxBodyBytes: maxBody,
		Metadata:     map[string]any{actionKey: action},
	}
}

type body[T any] struct{ Body T }

// none is the input of a route that takes nothing.
type none struct{}

func route[In, Out any](p *Parts, pattern, id, summary string, handle func(caller, *In) (Out, error)) {
	huma.Register(p.api, operationOf(pattern, id, summary), func(ctx context.Context, in *In) (*body[Out], error) {
		out, err := handle(ctx.Value(callerKey{}).(caller), in)
		if err == nil {
			return &body[Out]{out}, nil
		}
		if wire.ErrorOf(err).Status == http.StatusInternalServerError && ctx.Err() == nil {
			slog.Error("a request failed", "route", pattern, "error", err)
		}
		return nil, wire.ErrorOf(err)
	})
}

// exact reads a part of a body with its numbers as they were written. The whole body has passed [value.Parse].
func exact(raw json.RawMessage) any {
	v, _ := value.Parse(raw)
	return v
}

// optional gives a body that was left out as an empty one.
func optional[T any](body *T) *T { return cmp.Or(body, new(T)) }
