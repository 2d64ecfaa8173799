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

// maxUnreplayedShown is how many of the runs that cannot be replayed are named.
const maxUnreplayedShown = 10

type replayFlags struct {
	all              bool
	since, until     string
	task, of, config string
	export, key      string
}

func (a *app) replay() *cobra.Command {
	var f replayFlags
	c := &cobra.Command{Use: "replay [RUN...]", Short: "Recompute runs from the ledger, or see what a change would have decided"}
	c.RunE = func(_ *cobra.Command, runs []string) error {
		request, err := f.request(runs)
		if err != nil {
			return err
		}
		replayed, err := a.replayRuns(f, request)
		if err != nil {
			return err
		}
		a.present(replayed, func() { a.printReplay(replayed, f.task != "" || f.config != "") })
		// A run that cannot be replayed is a failure only if it was named.
		if replayed.State == replay.Same || replayed.State == replay.Partial && len(runs) == 0 {
			return nil
		}
		return exitFailed
	}
	explain(c, "It calls nothing. It exits with 1 on a difference, and for a run that is erased.")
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

func (f replayFlags) request(runs []string) (wire.ReplayRequest, error) {
	r := wire.ReplayRequest{Runs: runs}
	period := f.since != "" || f.until != ""
	switch {
	case len(runs) == 0 && !f.all && !period && f.export == "":
		return r, usage("give a RUN, --all, or a period with --since and --until")
	case len(runs) > 0 && (f.all || period):
		return r, usage("give only one of RUN, --all and a period")
	case f.key != "" && f.export == "":
		return r, usage("--public-key goes with --export")
	}
	var err error
	if r.Since, err = pastTime("--since", f.since); err != nil {
		return r, err
	}
	if r.Until, err = pastTime("--until", f.until); err != nil {
		return r, err
	}
	if r.Task, err = readOptionalFile(f.task); err != nil {
		return r, err
	}
	if r.Config, err = readOptionalFile(f.config); err != nil {
		return r, err
	}
	if f.of != "" {
		r.Of, err = pathAsIssued(f.of)
	}
	return r, err
}

// pathAsIssued resolves a task's folder as it was resolved when its runs were issued. The file, or the folder, may be gone.
func pathAsIssued(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(dir, filepath.Base(path))
	}
	return path, nil
}

var timeLayouts = []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04"}

// pastTime reads how long ago, a date or a time. One that names no zone is local.
func pastTime(flag, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range timeLayouts {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return at, nil
		}
	}
	ago, err := value.ParseDuration(text)
	if err != nil {
		return time.Time{}, usage("%s cannot be %q; give how long ago, a date or a time, such as 7d, 2031-01-31 or 2031-01-31T17:00:00Z",
			flag, text)
	}
	return time.Now().Add(-ago), nil
}

// replayRuns asks the server or, with --export, replays a file in this process.
func (a *app) replayRuns(f replayFlags, request wire.ReplayRequest) (*replay.Replayed, error) {
	if f.export == "" {
		return a.api.Replay(request)
	}
	query, err := request.Query()
	if err != nil {
		return nil, err
	}
	anchors, err := readAnchors(f.key, "")
	if err != nil {
		return nil, err
	}
	file := a.stdin
	if f.export != "-" {
		file, err = os.Open(f.export)
		if err != nil {
			return nil, notAnExport(err)
		}
		defer file.Close()
	}
	content, err := randomAccess(file)
	if err != nil {
		return nil, notAnExport(err)
	}
	export, err := replay.OpenExport(content, anchors)
	if err != nil {
		return nil, err
	}
	if f.key == "" {
		a.warnIfUnknownKey(export.PublicKey)
	}
	return replay.Runs(context.Background(), export, query)
}

// randomAccess gives a plain file as it is, and reads any other, such as a pipe, into memory.
func randomAccess(file *os.File) (io.ReaderAt, error) {
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		return file, nil
	}
	data, err := io.ReadAll(io.LimitReader(file, math.MaxInt32))
	if err != nil {
		return nil, err
	}
	return bytes.NewReader(data), nil
}

// printReplay shows the differences. Changed means that another task or operator's file decided.
func (a *app) printReplay(r *replay.Replayed, changed bool) {
	verb := "replays as"
	if changed {
		verb = "would be"
	}
	for _, d := range r.Differences {
		linef(a.out, "%s", shortPaths(join("  ", d.Run, fmt.Sprint("entry ", d.Entry), prefixed("step ", d.Step), d.Effect, d.Op, d.Args)))
		switch {
		case d.Kind == replay.OfRecord:
			linef(a.out, "  cannot be replayed from here on: %s", d.Detail)
		case d.Recorded == d.Replayed:
			linef(a.out, "  %s: %s", d.Recorded, shortPaths(d.Detail))
		default:
			linef(a.out, "  was %s, and %s %s", d.Recorded, verb, shortPaths(join(": ", d.Replayed, d.Detail)))
		}
	}
	if r.More > 0 {
		linef(a.out, "… and %d more", r.More)
	}
	for _, s := range r.Stopped {
		linef(a.out, "%s stops at entry %d: %s.", s.Run, s.Entry, s.Why)
	}
	a.printUnreplayed(r)
	if r.Unchecked > 0 {
		linef(a.out, "%s cannot be decided again, since only an excerpt or a count was kept.", plural(r.Unchecked, "refusal"))
	}

	switch {
	case r.Runs > 0:
		found := "no differences"
		if len(r.Differences) > 0 {
			found = plural(len(r.Differences)+r.More, "difference")
		}
		linef(a.out, "Replayed %s, with %s and %s: %s.",
			plural(r.Runs, "run"), plural(r.Decisions, "decision"), plural(r.Moves, "workflow move"), found)
	case r.Unreplayed == nil:
		linef(a.out, "There is no run to replay.")
	}
}

func (a *app) printUnreplayed(r *replay.Replayed) {
	for i, u := range r.Unreplayed {
		if i == maxUnreplayedShown {
			linef(a.out, "… and %d more cannot be replayed; --json lists them", len(r.Unreplayed)-i)
			return
		}
		why := "is erased"
		if u.State == replay.NoPayloads {
			why = "has no payloads in this export"
		}
		linef(a.out, "%s %s, so it cannot be replayed.", u.Run, why)
	}
}
