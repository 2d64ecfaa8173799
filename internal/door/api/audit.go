package api

import (
	"io"
	"time"

	"behest/internal/audit/report"
	"behest/internal/audit/stats"
	"behest/internal/audit/why"
	"behest/internal/door/api/wire"
	"behest/internal/ledger"
	"behest/internal/record/entry"
)

func (p *Parts) auditRoutes() {
	route(p, "GET /runs/{run}/log", "read-log", "Read a page of the entries of a run's tree; an empty page is the end", p.log)
	route(p, "GET /runs/{run}/timeline", "read-timeline",
		"Read the latest entries of a run's tree, or those before a given one", p.timeline)
	route(p, "POST /verify", "verify-ledger", "Verify the ledger", p.verify)
	route(p, "GET /checkpoint", "get-checkpoint", "Seal the ledger, and give its checkpoint", p.checkpoint)
	streamRoute(p, "GET /export", "export-ledger", "Export the ledger as JSON Lines, ending with a checkpoint", p.export)
	route(p, "GET /stats", "fleet-stats", "Give interventions, spend and time to answer over all runs", p.fleetStats)

	cache := why.NewCache(p.Ledger)
	explain := func(_ caller, in *byEffect) (why.Explanation, error) { return cache.Explain(in.Effect) }
	route(p, "GET /effects/{effect}/why", "explain-effect", "Say who asked for an effect, with what, and on whose authority", explain)
}

type byEffect struct {
	Effect string `path:"effect"`
}

type logQuery struct {
	Run      string `path:"run" doc:"A run, or for an owner \"home\": changes to configuration, people and credentials."`
	After    int64  `query:"after" minimum:"0" doc:"The seq of the last entry already read."`
	Limit    int    `query:"limit" default:"1000" minimum:"1" maximum:"10000"`
	Wait     int    `query:"wait" minimum:"0" maximum:"60" doc:"Seconds to wait for an entry, if there is none yet."`
	Payloads bool   `query:"payloads" default:"true"`
}

func (p *Parts) log(c caller, in *logQuery) ([]report.Line, error) {
	id := entry.HomeTree
	if in.Run != entry.HomeTree {
		id = entry.TreeOf(in.Run)
	}
	// A key follows its runs, and is shown none of their values.
	payloads := in.Payloads && c.key == nil
	grown, stop := p.Ledger.Watch(id)
	defer stop()
	over := time.After(time.Duration(in.Wait) * time.Second)
	// A watcher may be signalled when nothing is new, as it is once at first in a fleet.
	for {
		lines, err := p.readLines(id, in.After, in.Limit, payloads)
		if err != nil || len(lines) > 0 || in.Wait == 0 {
			return lines, err
		}
		select {
		case <-grown:
		case <-over:
			return lines, nil
		case <-c.Done():
			return lines, nil
		}
		if _, err := p.admit(c); err != nil {
			return nil, err
		}
	}
}

// readLines reads a page of a tree's entries. Large payloads make it shorter than was asked.
func (p *Parts) readLines(id string, after int64, limit int, payloads bool) ([]report.Line, error) {
	read := p.Ledger.Outlines
	if payloads {
		read = p.Ledger.Records
	}
	records, err := read(id, after, limit)
	if err != nil {
		return nil, err
	}
	lines := make([]report.Line, 0, len(records))
	for _, record := range records {
		line, err := report.OfRecord(record)
		if err != nil {
			return nil, err
		}
		if !payloads {
			line.Payload = nil
		}
		lines = append(lines, line)
	}
	return lines, nil
}

type timelineQuery struct {
	ByRun
	Before int64 `query:"before" minimum:"0" doc:"The seq of the first entry already read."`
	Limit  int64 `query:"limit" default:"200" minimum:"0" maximum:"1000"`
}

func (p *Parts) timeline(_ caller, in *timelineQuery) (wire.Timeline, error) {
	id := entry.TreeOf(in.Run)
	entries, err := p.Ledger.Length(id)
	if err != nil {
		return wire.Timeline{}, err
	}
	last := entries
	if in.Before > 0 {
		last = min(last, in.Before-1)
	}
	timeline := wire.Timeline{Entries: entries, Lines: []report.Line{}}
	after := max(0, last-in.Limit)
	for after < last {
		lines, err := p.readLines(id, after, int(last-after), false)
		if err != nil {
			return wire.Timeline{}, err
		}
		if len(lines) == 0 {
			break
		}
		timeline.Lines = append(timeline.Lines, lines...)
		after = lines[len(lines)-1].Seq
	}
	return timeline, nil
}

func (p *Parts) verify(c caller, in *body[*ledger.Anchors]) (ledger.Verification, error) {
	return p.Verify(c, *optional(in.Body)), nil
}

func (p *Parts) checkpoint(c caller, _ *none) (wire.Checkpoint, error) {
	signed, err := p.Signer.Seal(c)
	return wire.Checkpoint{Checkpoint: signed, PublicKey: p.Ledger.PublicKey()}, err
}

type exportQuery struct {
	Payloads bool `query:"payloads" default:"true"`
}

// export seals first, so that a failure to seal can still be answered with a status.
func (p *Parts) export(c caller, in *exportQuery) (func(io.Writer) error, error) {
	if _, err := p.Signer.Seal(c); err != nil {
		return nil, err
	}
	return func(to io.Writer) error { return p.Signer.Export(c, to, in.Payloads) }, nil
}

type statsQuery struct {
	Days int `query:"days" default:"30" minimum:"1" maximum:"3660"`
}

func (p *Parts) fleetStats(c caller, in *statsQuery) (stats.Fleet, error) {
	return p.Stats.Fleet(c, in.Days)
}
