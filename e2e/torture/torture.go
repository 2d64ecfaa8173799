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

// torture is one run of the harness.
type torture struct {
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

func (o options) check() error {
	_, known := mutants[o.mutant]
	if o.database != sqlite && o.database != postgres || o.kills < 1 || o.freezeEvery < 2 || o.mutant != "" && !known {
		return fmt.Errorf("the database is sqlite or postgres, -kills is at least 1, -freeze-every at least 2, and the mutants are %s",
			strings.Join(slices.Sorted(maps.Keys(mutants)), ", "))
	}
	if o.given != "" && known {
		return errors.New("a mutant is built from the checkout, so -mutant does not go with -binary")
	}
	return nil
}

// run is nil if every check holds or, for a mutant, if its own check fails.
func run(ctx context.Context, o options) error {
	if err := o.check(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "behest-torture-")
	if err != nil {
		return err
	}
	t := &torture{options: o, dir: dir, tokens: map[string]string{}}
	err = t.run(ctx)
	if err != nil || o.keep {
		fmt.Fprintln(t.out, "The evidence is in", dir)
		return err
	}
	return os.RemoveAll(dir)
}

func (t *torture) findBinary(ctx context.Context) (string, error) {
	if t.given != "" {
		return exec.LookPath(t.given)
	}
	return build(ctx, t.dir, mutants[t.mutant])
}

func (t *torture) run(ctx context.Context) error {
	defer t.close()
	binary, err := t.findBinary(ctx)
	if err != nil {
		return err
	}
	t.binary = binary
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
	m, known := mutants[t.mutant]
	switch {
	case known && t.findings.of(m.caughtBy) == nil:
		return fmt.Errorf("the mutant %s passed the check %q", t.mutant, m.caughtBy)
	case known:
		fmt.Fprintf(t.out, "The mutant %s was caught by %q.\n", t.mutant, m.caughtBy)
	case t.findings.of(checks...) != nil:
		return errors.New("a check failed")
	}
	return nil
}

func (t *torture) note(format string, args ...any) {
	fmt.Fprintf(t.events, "%s %s\n", time.Now().Format(clock), fmt.Sprintf(format, args...))
}

func (t *torture) setUp(ctx context.Context) (err error) {
	if t.events, err = os.Create(filepath.Join(t.dir, "faults.log")); err != nil {
		return err
	}
	if t.disk, err = newDisk(!t.noMount); err != nil {
		return err
	}
	t.witness = newWitness(t.seed, &t.counts)
	database := sqlite
	nodes := 1
	if t.database == postgres {
		if t.postgres, err = storetest.StartIn(t.disk.dir); err != nil {
			return err
		}
		database = t.postgres.URL
		nodes = 3
	}
	shared := map[string]string{home.Config: file("behest.yaml", "DATABASE", database, "WITNESS", t.witness.URL)}
	for i := range nodes {
		if err := t.addNode(ctx, fmt.Sprint("node", i), shared); err != nil {
			return err
		}
	}
	for name, role := range map[string]string{operator: "owner", deputy: "owner", clerk: "clerk"} {
		added := t.untilAnswered(ctx, shared[home.Token], "POST /v1/people", object{"name": name, "role": role})
		if added.status != http.StatusOK {
			return fmt.Errorf("%s could not be added: %s", name, added.Raw)
		}
		t.tokens[name] = added.Get("token").Str
	}
	return t.hireStaff(ctx)
}

// addNode gives a new home the shared files, starts it, and adds its keys to them.
func (t *torture) addNode(ctx context.Context, name string, shared map[string]string) error {
	log, err := os.Create(filepath.Join(t.dir, name+".log"))
	if err != nil {
		return err
	}
	n := &node{home: filepath.Join(t.disk.dir, name), log: log}
	t.nodes = append(t.nodes, n)
	dir := home.Home(n.home)
	if err := dir.Create(); err != nil {
		return err
	}
	for name, text := range shared {
		if err := dir.Write(name, text); err != nil {
			return err
		}
	}
	if _, err := t.up(ctx, n); err != nil {
		return err
	}
	for _, name := range []string{home.MasterKey, home.Token} {
		text, err := os.ReadFile(dir.Path(name))
		if err != nil {
			return err
		}
		shared[name] = strings.TrimSpace(string(text))
	}
	return nil
}

// exercise plays the scripted scenarios, runs the load under the faults, and then with none until its runs have ended.
func (t *torture) exercise(ctx context.Context) error {
	following, end := context.WithCancel(ctx)
	loading, stopLoading := context.WithCancel(following)
	var runs, people sync.WaitGroup
	defer func() {
		stopLoading()
		end()
		runs.Wait()
		people.Wait()
	}()
	t.began = time.Now()
	t.playScripted(ctx)
	fmt.Fprintf(t.out, "The scripted scenarios took %.1f s.\n", time.Since(t.began).Seconds())
	t.began = time.Now()
	t.load(loading, following, &runs)
	t.dishonestLoad(loading, following, &runs)
	for _, name := range []string{operator, deputy} {
		people.Go(func() { t.person(following, name) })
	}
	if err := t.injectFaults(ctx); err != nil {
		return err
	}
	if err := t.lastFaults(ctx); err != nil {
		return err
	}
	calmed := time.Now()
	stopLoading()
	t.witness.calm.Store(true)
	giveUp := time.AfterFunc(patience, end)
	defer giveUp.Stop()
	runs.Wait()
	fmt.Fprintf(t.out, "The faults took %.0f s, and the last runs %.1f s more.\n",
		calmed.Sub(t.began).Seconds(), time.Since(calmed).Seconds())
	return ctx.Err()
}

func (t *torture) close() {
	for _, n := range t.nodes {
		if l := n.current.Load(); l != nil {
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
