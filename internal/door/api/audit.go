package api

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/ledger"
	"behest/internal/record/entry"
)

func (p *Parts) auditRoutes() {
	route(p, "GET /runs/{run}/log", "read-log", "Read a page of the entries of a run's tree; an empty page is the end", p.log)
	route(p, "POST /verify", "verify-ledger", "Verify the ledger", func(c caller, in *struct {
		Body *ledger.Anchors
	}) (ledger.Verification, error) {
		return p.Verify(c, *optional(in.Body)), nil
	})
	route(p, "GET /checkpoint", "get-checkpoint", "Seal the ledger, and give its checkpoint", func(c caller, _ *none) (wire.Checkpoint, error) {
		signed, err := p.Ledger.Seal(c)
		return wire.Checkpoint{signed, p.Ledger.PublicKey()}, err
	})
	export := operationOf("GET /export", "export-ledger", "Export the ledger as JSON Lines, ending with a checkpoint")
	export.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{"application/jsonl": {}}}}
	huma.Register(p.api, export, p.export)
}

func (p *Parts) log(c caller, in *struct {
	Run      string `path:"run" doc:"A run, or for an owner \"home\": changes to configuration, people and credentials."`
	After    int64  `query:"after" minimum:"0" doc:"The seq of the last entry already read."`
	Limit    int    `query:"limit" default:"1000" minimum:"1" maximum:"10000"`
	Wait     int    `query:"wait" minimum:"0" maximum:"60" doc:"Seconds to wait for an entry, if there is none yet."`
	Payloads bool   `query:"payloads" default:"true"`
}) (lines []report.Line, err error) {
	id := entry.HomeTree
	if in.Run != entry.HomeTree {
		id = entry.TreeOf(in.Run)
	}
	grown, stop := p.Ledger.Watch(id)
	defer stop()
	records, err := p.Ledger.Records(id, in.After, in.Limit)
	if err == nil && len(records) == 0 && in.Wait > 0 {
		select {
		case <-grown:
			if _, err := p.admit(c); err != nil {
				return nil, err
			}
			records, err = p.Ledger.Records(id, in.After, in.Limit)
		case <-time.After(time.Duration(in.Wait) * time.Second):
		case <-c.Done():
		}
	}
	lines = make([]report.Line, len(records))
	for i := 0; i < len(records) && err == nil; i++ {
		if lines[i], err = report.OfRecord(records[i]); !in.Payloads || c.key != nil {
			lines[i].Payload = nil
		}
	}
	return lines, err
}

func (p *Parts) export(ctx context.Context, in *struct {
	Payloads bool `query:"payloads" default:"true"`
}) (*huma.StreamResponse, error) {
	if _, err := p.Ledger.Seal(ctx); err != nil {
		return nil, wire.ErrorOf(err)
	}
	return &huma.StreamResponse{Body: func(to huma.Context) {
		to.SetHeader("Content-Type", "application/jsonl")
		if err := p.Ledger.Export(ctx, p.streamTo(ctx.Value(callerKey{}).(caller), to.BodyWriter()), in.Payloads); err != nil {
			slog.Error("the ledger could not be exported", "error", err)
			panic(http.ErrAbortHandler) // The status has gone out; only a broken stream can tell the client.
		}
	}}, nil
}
