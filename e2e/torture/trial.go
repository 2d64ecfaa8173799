//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"behest/internal/server/home"
	"behest/internal/store/storetest"
)

const sqlite, postgres = "sqlite", "postgres"

// patience bounds each wait for the product, on a machine that may be heavily loaded.
const patience = 2 * time.Minute

// clock is how the logs and the findings give a time.
const clock = "15:04:05.000"

type options struct {
	database, mutant string
	// given is a binary to try in place of the checkout's.
	given                string
	kills, freezeEvery   int
	seed                 uint64
	brief, noMount, keep bool
	out                  io.Writer
}

// trial is one run of the harness.
type trial struct {
	options
	// dir holds the binary and the evidence, off the disk that fills.
	dir, binary string
	events      *os.File
	disk        *disk
	postgres    *storetest.Server
	witness     *witness
	nodes       []*node
	tokens      map[string]string
	// staff holds the people whom dishonest runs share, by role.
	staff map[string]employee
	began time.Time
	// startUp is how long a node last took to serve, in nanoseconds.
	startUp atomic.Int64

	// outages is odd while the database may be unusable, and refused counts the answers which said that it was.
	outages, refused atomic.Int64
	counts           counts
	acks             acks
	findings         findings
}

// run is nil if every check holds or, for a mutant, if its own check fails.
func run(ctx context.Context, o options) (err error) {
	m, known := mutants[o.mutant]
	if o.database != sqlite && o.database != postgres || o.kills < 1 || o.freezeEvery < 2 || o.mutant != "" && !known {
		return fmt.Errorf("the database is sqlite or postgres, -kills is at least 1, -freeze-every at least 2, and the mutants are %s", strings.Join(slices.Sorted(maps.Keys(mutants)), ", "))
	}
	if o.given != "" && known {
		return errors.New("a mutant is built from the checkout, so -mutant does not go with -binary")
	}
	t := &trial{options: o, tokens: map[string]string{}}
	if t.dir, err = os.MkdirTemp("", "behest-torture-"); err != nil {
		return err
	}
	defer func() {
		if t.close(); err == nil && !t.keep {
			err = os.RemoveAll(t.dir)
		} else {
			fmt.Fprintln(t.out, "The evidence is in", t.dir)
		}
	}()
	if o.given == "" {
		t.binary, err = build(ctx, t.dir, m)
	} else {
		t.binary, err = exec.LookPath(o.given)
	}
	if err != nil {
		return err
	}
	if err := t.setUp(ctx); err != nil {
		return err
	}
	fmt.Fprintf(t.out, "%s, nodes: %d, seed: %d, the full disk: %s\n", t.database, len(t.nodes), t.seed, t.disk)
	if err := t.exercise(ctx); err != nil {
		return err
	}
	if err := t.audit(ctx); err != nil {
		return err
	}
	t.counts.print(t.out)
	t.findings.print(t.out)
	switch {
	case known && t.findings.of(m.caughtBy) == nil:
		return fmt.Errorf("the mutant %s passed the check %q", o.mutant, m.caughtBy)
	case known:
		fmt.Fprintf(t.out, "The mutant %s was caught by %q.\n", o.mutant, m.caughtBy)
	case t.findings.of(checks...) != nil:
		return errors.New("a check failed")
	}
	return nil
}

func (t *trial) note(format string, args ...any) {
	fmt.Fprintf(t.events, "%s %s\n", time.Now().Format(clock), fmt.Sprintf(format, args...))
}

func (t *trial) setUp(ctx context.Context) (err error) {
	if t.events, err = os.Create(filepath.Join(t.dir, "faults.log")); err != nil {
		return err
	}
	if t.disk, err = newDisk(!t.noMount); err != nil {
		return err
	}
	t.witness = newWitness(t.seed, &t.counts)
	database, nodes := sqlite, 1
	if t.database == postgres {
		if t.postgres, err = storetest.StartIn(t.disk.dir); err != nil {
			return err
		}
		database, nodes = t.postgres.URL, 3
	}
	shared := map[string]string{home.Config: file("behest.yaml", "DATABASE", database, "WITNESS", t.witness.URL)}
	for i := range nodes {
		if err := t.addNode(ctx, fmt.Sprint("node", i), shared); err != nil {
			return err
		}
	}
	for name, role := range map[string]string{operator: "owner", deputy: "owner", clerk: "clerk"} {
		added := t.insist(ctx, shared[home.Token], "POST /v1/people", object{"name": name, "role": role})
		if t.tokens[name] = added.Get("token").Str; added.status != http.StatusOK {
			return fmt.Errorf("%s could not be added: %s", name, added.Raw)
		}
	}
	return t.hireStaff(ctx)
}

// addNode gives a new home the shared files, starts it, and adds its keys to them.
func (t *trial) addNode(ctx context.Context, name string, shared map[string]string) (err error) {
	n := &node{home: filepath.Join(t.disk.dir, name)}
	if n.log, err = os.Create(filepath.Join(t.dir, name+".log")); err != nil {
		return err
	}
	t.nodes, err = append(t.nodes, n), home.Home(n.home).Create()
	for name, text := range shared {
		err = errors.Join(err, home.Home(n.home).Write(name, text))
	}
	if err == nil {
		_, err = t.up(ctx, n)
	}
	for _, name := range []string{home.MasterKey, home.Token} {
		text, unread := os.ReadFile(home.Home(n.home).Path(name))
		shared[name], err = strings.TrimSpace(string(text)), errors.Join(err, unread)
	}
	return err
}

// exercise plays the scripted scenarios, runs the load under the faults, and then with none until its runs have ended.
func (t *trial) exercise(ctx context.Context) error {
	life, end := context.WithCancel(ctx)
	loading, stopLoading := context.WithCancel(life)
	var runs, people sync.WaitGroup
	defer func() { stopLoading(); end(); runs.Wait(); people.Wait() }()
	t.began = time.Now()
	t.playScripted(ctx)
	fmt.Fprintf(t.out, "The scripted scenarios took %.1f s.\n", time.Since(t.began).Seconds())
	t.began = time.Now()
	t.load(loading, life, &runs)
	t.dishonestLoad(loading, life, &runs)
	for _, name := range []string{operator, deputy} {
		people.Go(func() { t.person(life, name) })
	}
	if err := t.torment(ctx); err != nil {
		return err
	}
	if err := t.finale(ctx); err != nil {
		return err
	}
	calmed := time.Now()
	stopLoading()
	t.witness.calm.Store(true)
	defer time.AfterFunc(patience, end).Stop()
	runs.Wait()
	fmt.Fprintf(t.out, "The faults took %.0f s, and the last runs %.1f s more.\n", calmed.Sub(t.began).Seconds(), time.Since(calmed).Seconds())
	return ctx.Err()
}

func (t *trial) close() {
	for _, n := range t.nodes {
		if l := n.life.Load(); l != nil {
			l.kill()
		}
		n.log.Close()
	}
	if t.witness != nil {
		t.witness.Close()
	}
	if t.postgres != nil {
		if log, err := os.ReadFile(filepath.Join(t.postgres.Dir, "log")); err == nil {
			_ = os.WriteFile(filepath.Join(t.dir, "postgres.log"), log, 0o600)
		}
		t.postgres.Close()
	}
	if t.disk != nil {
		t.disk.close()
	}
	t.events.Close()
}
