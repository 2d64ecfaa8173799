//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"behest/internal/server/home"
)

// networkFault is one of those that each lap deals.
type networkFault struct {
	name string
	// counts rises each time that deal reports a hit: the fault came at the moment that it aims for, and cut calls.
	counts counted
	deal   func(t *torture, ctx context.Context, turn int) (hit bool, err error)
	// brief puts it in the short form too.
	brief bool
}

var networkFaults = []networkFault{
	{"lock", partedWithLock, (*torture).partWithLock, true},
	{"commit", partedInCommit, (*torture).partInCommit, false},
	{"lease", partedWithLease, (*torture).partWithLease, false},
	{"witness", partedFromWitness, (*torture).partFromWitness, true},
	{"bouncer", bouncerRestarts, (*torture).restartBouncer, true},
	{"standby", standbysParted, (*torture).partStandby, false},
	{"killed", primariesKilled, (*torture).killPrimary, false},
	{"cancelled", failoversAfterCancel, (*torture).cancelAndFailOver, true},
	{"restarted", failoversAfterRestart, (*torture).restartAndFailOver, false},
	{"cut-off", primariesCutOff, (*torture).cutOffPrimary, false},
	{"deposed", primariesDeposed, (*torture).deposePrimary, true},
}

// tries is how often a fault is dealt before its lack of a hit is left for the floors to report.
const tries = 20

// chosenFaults lists those of this run.
func (o options) chosenFaults() []networkFault {
	only := o.only
	if m := networkMutants[o.mutant]; m.shownBy != "" {
		only = m.shownBy
	}
	return slices.DeleteFunc(slices.Clone(networkFaults), func(f networkFault) bool {
		if only != "" {
			return !slices.Contains(strings.Split(only, ","), f.name)
		}
		return o.brief && !f.brief
	})
}

// setUpNetwork makes all that the nodes will find around them.
func (t *torture) setUpNetwork(ctx context.Context) (err error) {
	if err := buildNetwork(); err != nil {
		return err
	}
	t.vault, err = startVault()
	if err != nil {
		return err
	}
	t.cluster, err = startCluster(ctx, t.disk.dir, t.dir, !networkMutants[t.mutant].asynchronous)
	return err
}

// readyFaults adds what the faults need to a fleet that serves, before there is any load.
func (t *torture) readyFaults(ctx context.Context) error {
	stored := t.untilAnswered(ctx, t.tokens[operator], "PUT /v1/credentials/vault", object{"secret": "vault-secret"})
	if stored.status != http.StatusOK {
		return fmt.Errorf("the vault's secret could not be stored: %s", stored.Raw)
	}
	if err := t.cluster.primary.exec(ctx, "behest", file("pause.sql")); err != nil {
		return err
	}
	return t.checkSetUp(ctx)
}

// runLaps deals each network fault once a lap, and then kills nodes until the load has done enough.
func (t *torture) runLaps(ctx context.Context) error {
	for lap := range t.laps {
		for i, f := range t.chosenFaults() {
			if err := t.dealUntilHit(ctx, f, lap+i+int((t.seed-1)%9)); err != nil {
				return fmt.Errorf("the fault %s: %w", f.name, err)
			}
		}
		if !t.brief {
			fmt.Fprintf(t.out, "%5.0fs  %d laps, %d effects\n", time.Since(t.began).Seconds(), lap+1, t.counts.of(effects))
		}
	}
	for round := 0; round < 60*t.laps && t.mutant == "" && t.counts.lacking(t.options) != nil; round++ {
		if err := t.killOne(ctx, round); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (t *torture) dealUntilHit(ctx context.Context, f networkFault, turn int) error {
	for range tries {
		if err := t.allUp(ctx); err != nil {
			return err
		}
		t.note("the fault %s begins", f.name)
		hit, err := f.deal(t, ctx, turn)
		if err != nil {
			return err
		}
		t.note("the fault %s is over; it hit: %t", f.name, hit)
		if hit {
			t.counts.add(f.counts)
			return nil
		}
	}
	return nil
}

func (t *torture) killOne(ctx context.Context, round int) error {
	n := t.nodes[round%len(t.nodes)]
	if err := t.killRound(ctx, roll(t.seed, "fault", round), n, false); err != nil {
		return err
	}
	return t.allUp(ctx)
}

// checkSetUp wants doctor to know what kind of standby there is, and a node to refuse a pooler that shares sessions.
func (t *torture) checkSetUp(ctx context.Context) error {
	want := "warning"
	if t.cluster.synchronous {
		want = "ok"
	}
	said, _ := t.behest(ctx, "doctor") // Only one of its checks matters here.
	if got := said.Get(`checks.#(check=="standby")`); got.Get("state").Str != want {
		t.findings.add(setUpKnown, "doctor says %s of the standby, which is not %q", got.Raw, want)
	}
	return t.tryTransactionPooling(ctx)
}

func (t *torture) tryTransactionPooling(ctx context.Context) error {
	dir := home.Home(filepath.Join(t.disk.dir, "pooled"))
	if err := dir.Create(); err != nil {
		return err
	}
	key, err := os.ReadFile(home.Home(t.nodes[0].home).Path(home.MasterKey))
	if err != nil {
		return err
	}
	if err := dir.Write(home.MasterKey, strings.TrimSpace(string(key))); err != nil {
		return err
	}
	if err := dir.Write(home.Config, "database: "+bouncerURL("shared")); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c := exec.CommandContext(ctx, t.binary, "serve", "--listen", "127.0.0.1:0")
	c.Env = []string{"BEHEST_HOME=" + string(dir)}
	said, _ := c.CombinedOutput() // It must fail, and what it says is checked.
	if !strings.Contains(string(said), "pool_mode = session") {
		t.findings.add(setUpKnown, "a node that was given a pooler in transaction mode said: %s", said)
	}
	return nil
}
