// Package api is the authenticated HTTP API. The shapes of its JSON are in package wire,
// and package client calls it. Each request is first admitted by the table in package access. A handler then
// translates it into a call of the part that owns the matter, and itself appends nothing to the ledger.
// Start at [Register], which lists the groups of routes; each group has a file.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"behest/internal/audit/stats"
	"behest/internal/auth/apikey"
	"behest/internal/auth/people"
	"behest/internal/auth/project"
	"behest/internal/auth/session"
	"behest/internal/door/api/wire"
	"behest/internal/gate"
	"behest/internal/gate/inflight"
	"behest/internal/gate/receipt"
	"behest/internal/gate/request"
	"behest/internal/kernel/value"
	"behest/internal/learn/drill"
	"behest/internal/learn/eval"
	"behest/internal/learn/proposal"
	"behest/internal/ledger"
	"behest/internal/run"
	"behest/internal/run/folders"
	"behest/internal/run/schedule"
	"behest/internal/run/trigger"
	"behest/internal/upstream"
)

// Parts is what the API serves.
type Parts struct {
	// Ledger only reads. Whatever a route changes, it changes through one of the other parts.
	Ledger      *ledger.View
	Signer      Signer
	Gate        *gate.Gate
	Upstreams   *upstream.Registry
	Requests    *request.Inbox
	Receipts    *receipt.Keeper
	Coordinator *run.Coordinator
	Folders     *folders.Keeper
	Budget      *inflight.Budget
	People      *people.Registry
	Credentials Credentials
	Logins      Logins
	Triggers    *trigger.Store
	Projects    *project.Store
	Keys        *apikey.Keys
	Schedules   *schedule.Scheduler
	Sessions    session.Store
	Drills      *drill.Trainer
	Invocations *eval.Store
	Proposals   *proposal.Finder
	Stats       *stats.Counter
	Stop        func()
	Unpause     func(ctx context.Context, by string) error
	// WhyPaused explains a pause that nobody asked for.
	WhyPaused func() string
	DiskFull  func() bool
	// RunDue does what is due for a tree or, given none, for the whole home.
	RunDue func(ctx context.Context, tree string) error
	Doctor func(context.Context) []wire.Finding
	// Verify checks the ledger, and every row that confers a right.
	Verify func(context.Context, ledger.Anchors) ledger.Verification
	// Config says what is wrong with the operator's file, and whether an earlier version is in force.
	Config func() (accepted bool, err error)
	Watchers

	api huma.API
}

// Signer is what the API has the ledger sign.
type Signer interface {
	Seal(context.Context) (checkpoint string, err error)
	Export(ctx context.Context, to io.Writer, payloads bool) error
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
	p.api = humago.New(mux, humaConfig())
	p.api.UseMiddleware(p.admitRequest)
	p.homeRoutes()
	p.connectorRoutes()
	p.credentialRoutes()
	p.peopleRoutes()
	p.loginRoutes()
	p.triggerRoutes()
	p.runRoutes()
	p.agentRoutes()
	p.changeRoutes()
	p.grantRoutes()
	p.receiptRoutes()
	p.requestRoutes()
	p.inboxRoutes()
	p.permitRoutes()
	p.auditRoutes()
	p.bytesRoutes()
	p.replayRoutes()
	p.proposalRoutes()
	p.invocationRoutes()
	p.drillRoutes()
	p.consoleRoutes()
	p.watchRoutes()
}

func humaConfig() huma.Config {
	config := huma.DefaultConfig("Behest", "1")
	// Answers carry no links to their schemas, and only the OpenAPI document is served beside them.
	config.CreateHooks = nil
	config.DocsPath = ""
	config.SchemasPath = ""
	config.RejectUnknownQueryParameters = true

	strict := huma.Format{Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: unmarshalStrictly}
	config.Formats = map[string]huma.Format{"application/json": strict, "json": strict}
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[value.Number](), reflect.TypeFor[float64]())
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"person": {Type: "http", Scheme: "bearer", Description: "A person's token, or a key."},
	}
	config.Security = []map[string][]string{{"person": {}}}
	return config
}

// unmarshalStrictly refuses all that [value.Parse] does, such as a key that is given twice.
func unmarshalStrictly(data []byte, into any) error {
	if _, err := value.Parse(data); err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
