//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/tidwall/gjson"
)

// audit gathers the evidence into the run's folder, and runs the checks.
func (t *torture) audit(ctx context.Context) error {
	export := filepath.Join(t.dir, "ledger.jsonl")
	h, err := t.settledHistory(ctx, export)
	if err != nil {
		return err
	}
	journal := t.witness.read()
	acks := t.acks.read()
	if err := keep(t.dir, "witness.jsonl", journal); err != nil {
		return err
	}
	if err := keep(t.dir, "acks.jsonl", acks); err != nil {
		return err
	}
	examine(journal, acks, h, &t.findings)
	for _, lack := range t.counts.lacking(t.options) {
		t.findings.add(idle, "%s", lack)
	}
	for _, args := range [][]string{{"verify"}, {"verify", export}} {
		said, err := t.behest(ctx, args...)
		if err != nil || !said.Get("ok").Bool() || said.Get("entries").Int() < int64(h.entries) {
			t.findings.add(unverified, "behest %s: %v: %s", args, err, said.Get("@ugly"))
		}
	}
	said, err := t.behest(ctx, "replay", "--all")
	if err != nil || said.Get("state").Str != "same" || said.Get("runs").Int() != int64(len(h.runs)) {
		t.findings.add(unverified, "behest replay: %v: %s", err, said.Get("@ugly"))
	}
	fmt.Fprintf(t.out, "%8d  entries\n%8d  decisions replayed\n%8d  acknowledgements\n%8d  doubts\n%8d  doubts that a kill caused\n",
		h.entries, said.Get("decisions").Int(), len(acks), h.doubts, h.doubtsOfKills)
	fmt.Fprintf(t.out, "%8d  doubts that a broker's death caused\n", h.doubtsOfBrokers)
	if err := keep(t.dir, "findings.jsonl", t.findings.list()); err != nil {
		return err
	}
	return ctx.Err()
}

// settledHistory exports the ledger until no call is in flight. A revoked run may have left one, which is in doubt only at its deadline.
func (t *torture) settledHistory(ctx context.Context, path string) (*history, error) {
	began := time.Now()
	for {
		h, err := t.export(ctx, path)
		if err != nil {
			return nil, err
		}
		if h.inFlight() == nil || time.Since(began) >= t.timeToEnd() || !pause(ctx, time.Second) {
			return h, nil
		}
	}
}

// behest runs a command against a node that serves.
func (t *torture) behest(ctx context.Context, args ...string) (gjson.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*patience)
	defer cancel()
	l := t.pick(ctx)
	if l == nil {
		return gjson.Result{}, ctx.Err()
	}
	c := exec.CommandContext(ctx, t.binary, append(args, "--json")...)
	c.Env = []string{"BEHEST_HOME=" + t.nodes[0].home, "BEHEST_URL=" + *l.url.Load(), "BEHEST_TOKEN=" + t.tokens[operator]}
	c.Stderr = t.out
	said, err := c.Output()
	return gjson.ParseBytes(said), err
}

func (t *torture) export(ctx context.Context, path string) (*history, error) {
	if err := os.RemoveAll(path); err != nil {
		return nil, err
	}
	if said, err := t.behest(ctx, "export", path); err != nil {
		return nil, fmt.Errorf("the ledger could not be exported: %w: %s", err, said)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readHistory(f)
}

func keep[T any](dir, name string, all []T) error {
	var text []byte
	for _, one := range all {
		line, err := json.Marshal(one)
		if err != nil {
			return err
		}
		text = append(append(text, line...), '\n')
	}
	return os.WriteFile(filepath.Join(dir, name), text, 0o600)
}
