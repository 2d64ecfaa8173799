package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"behest/internal/audit/replay"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
)

type replayFlags struct {
	all                                         bool
	since, until, task, of, config, export, key string
}

func (a *app) replay() *cobra.Command {
	var f replayFlags
	c := &cobra.Command{Use: "replay [RUN...]", Short: "Recompute runs from the ledger, or see what a change would have decided", RunE: func(_ *cobra.Command, runs []string) error {
		request, err := f.request(runs)
		if err != nil {
			return err
		}
		var report *replay.Replayed
		if f.export == "" {
			report, err = ask[*replay.Replayed](a, "POST /replay", request)
		} else {
			report, err = a.replayExport(f, request)
		}
		if err != nil {
			return err
		}
		a.present(report, func() { a.printReplay(report, f.task != "" || f.config != "") })
		if report.State == replay.Same || report.State == replay.Partial && len(runs) == 0 {
			return nil
		}
		return exitFailed
	}}
	c.Long = c.Short + ".\n\nIt calls nothing. It exits with 1 on a difference, and for a run that is erased."
	c.Flags().BoolVar(&f.all, "all", false, "replay every run")
	c.Flags().StringVar(&f.since, "since", "", "replay the runs issued since a `TIME`: 7d, 2031-01-31 or 2031-01-31T17:00:00Z")
	c.Flags().StringVar(&f.until, "until", "", "replay the runs issued before a `TIME`")
	c.Flags().StringVar(&f.task, "task", "", "decide by this task `FILE` in place of the run's own")
	c.Flags().StringVar(&f.of, "of", "", "with --task and no RUN: apply it to the runs issued from this `FILE`, not from itself")
	c.Flags().StringVar(&f.config, "config", "", "decide by this `FILE` in place of behest.yaml")
	c.Flags().StringVar(&f.export, "export", "", "read a `FILE` from behest export, which needs no server; - is standard input")
	c.Flags().StringVar(&f.key, "public-key", "", "with --export: the `KEY` that must have signed it, or a copy of the home's ledger.pub")
	return c
}

func (f replayFlags) request(runs []string) (r wire.ReplayRequest, err error) {
	switch period := f.since != "" || f.until != ""; {
	case len(runs) == 0 && !f.all && !period && f.export == "":
		return r, usage("give a RUN, --all, or a period with --since and --until")
	case len(runs) > 0 && (f.all || period):
		return r, usage("give only one of RUN, --all and a period")
	case f.key != "" && f.export == "":
		return r, usage("--public-key goes with --export")
	}
	r.Runs = runs
	if r.Since, err = pastTime("--since", f.since); err == nil {
		r.Until, err = pastTime("--until", f.until)
	}
	for path, file := range map[*string]**wire.File{&f.task: &r.Task, &f.config: &r.Config} {
		if *path != "" && err == nil {
			*file = &wire.File{}
			**file, err = readFile(*path)
		}
	}
	if f.of != "" && err == nil {
		// The file may be gone by now. Its folder is resolved as it was when the runs were issued.
		r.Of, err = filepath.Abs(f.of)
		if dir, missing := filepath.EvalSymlinks(filepath.Dir(r.Of)); missing == nil {
			r.Of = filepath.Join(dir, filepath.Base(r.Of))
		}
	}
	return r, err
}

// pastTime reads how long ago, a date or a time. One that names no zone is local.
func pastTime(flag, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04"} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return at, nil
		}
	}
	ago, err := value.ParseDuration(text)
	if err != nil {
		return time.Time{}, usage("%s cannot be %q; give how long ago, a date or a time, such as 7d, 2031-01-31 or 2031-01-31T17:00:00Z", flag, text)
	}
	return time.Now().Add(-ago), nil
}

func (a *app) replayExport(f replayFlags, request wire.ReplayRequest) (*replay.Replayed, error) {
	q, err := request.Query()
	if err != nil {
		return nil, err
	}
	anchors, err := readAnchors(f.key, "")
	if err != nil {
		return nil, err
	}
	file := a.stdin
	if f.export != "-" {
		if file, err = os.Open(f.export); err != nil {
			return nil, usage("%w; give a file that `behest export` wrote", err)
		}
		defer file.Close()
	}
	var content io.ReaderAt = file
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		text, err := io.ReadAll(io.LimitReader(file, math.MaxInt32))
		if err != nil {
			return nil, usage("%w; give a file that `behest export` wrote", err)
		}
		content = bytes.NewReader(text)
	}
	export, err := replay.OpenExport(content, anchors)
	if err != nil {
		return nil, err
	}
	if f.key == "" {
		a.warnIfStranger(export.PublicKey)
	}
	return replay.Runs(context.Background(), export, q)
}

func (a *app) printReplay(r *replay.Replayed, changed bool) {
	now := map[bool]string{true: "would be", false: "replays as"}[changed]
	for _, d := range r.Differences {
		step := prefixed("step ", d.Step)
		linef(a.out, "%s", nearby(join("  ", d.Run, fmt.Sprint("entry ", d.Entry), step, d.Effect, d.Op, d.Args)))
		switch {
		case d.Kind == replay.OfRecord:
			linef(a.out, "  cannot be replayed from here on: %s", d.Detail)
		case d.Recorded == d.Replayed:
			linef(a.out, "  %s: %s", d.Recorded, nearby(d.Detail))
		default:
			linef(a.out, "  was %s, and %s %s", d.Recorded, now, nearby(join(": ", d.Replayed, d.Detail)))
		}
	}
	if r.More > 0 {
		linef(a.out, "… and %d more", r.More)
	}
	for _, s := range r.Stopped {
		linef(a.out, "%s stops at entry %d: %s.", s.Run, s.Entry, s.Why)
	}
	why := map[string]string{replay.Erased: "is erased, so it cannot be replayed", replay.NoPayloads: "has no payloads in this export, so it cannot be replayed"}
	for i, u := range r.Unreplayed {
		if i == 10 {
			linef(a.out, "… and %d more cannot be replayed; --json lists them", len(r.Unreplayed)-i)
			break
		}
		linef(a.out, "%s %s.", u.Run, why[u.State])
	}
	if found := plural(len(r.Differences)+r.More, "difference"); r.Runs > 0 {
		if len(r.Differences) == 0 {
			found = "no differences"
		}
		linef(a.out, "Replayed %s, with %s and %s: %s.", plural(r.Runs, "run"), plural(r.Decisions, "decision"), plural(r.Moves, "workflow move"), found)
	} else if r.Unreplayed == nil {
		linef(a.out, "There is no run to replay.")
	}
}
