//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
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

// The forms of the harness.
const (
	sqlite   = "sqlite"
	postgres = "postgres"
	// network has three nodes, a primary, a standby and PgBouncer, each in a network namespace.
	network = "network"
)

// patience bounds each wait for the product, on a machine that may be heavily loaded.
const patience = 2 * time.Minute

// clock is how the logs and the findings give a time.
const clock = "15:04:05.000"

type options struct {
	database, mutant string
	// given is a binary to try in place of the checkout's.
	given string
	// only names the network's faults to deal, if not all.
	only                     string
	kills, laps, freezeEvery int
	seed                     uint64
	brief, noMount, keep     bool
	out                      io.Writer
}

// torture is one run of the harness.
type torture struct {
	options
	// dir holds the binary and the evidence, off the disk that fills.
	dir, binary string
	events      *os.File
	disk        *disk
	postgres    *storetest.Server
	cluster     *cluster
	vault       *vault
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
	// unheard is odd while no answer reaches a client.
	unheard  atomic.Int64
	probes   []*probe
	longest  longest
	counts   counts
	acks     acks
	findings findings
}

func (o options) check() error {
	_, known := mutantNamed(o.mutant)
	switch {
	case !slices.Contains([]string{sqlite, postgres, network}, o.database):
		return errors.New("the database is sqlite, postgres or network")
	case o.database == network && (o.laps < 1 || len(o.chosenFaults()) == 0):
		return errors.New("-laps is at least 1, and -only takes the names of faults in docs/torture.md")
	case o.database != network && (o.kills < 1 || o.freezeEvery < 2):
		return errors.New("-kills is at least 1, and -freeze-every at least 2")
	case o.mutant != "" && !known:
		return fmt.Errorf("the mutants are %s", strings.Join(mutantNames(), ", "))
	case known && o.given != "":
		return errors.New("a mutant is built from the checkout, so -mutant does not go with -binary")
	case networkMutants[o.mutant].shownBy != "" && o.database != network:
		return fmt.Errorf("the mutant %s needs -database network", o.mutant)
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
	err = t.buildAndRun(ctx)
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
	m, _ := mutantNamed(t.mutant)
	return build(ctx, t.dir, m)
}

func (t *torture) buildAndRun(ctx context.Context) error {
	binary, err := t.findBinary(ctx)
	if err != nil {
		return err
	}
	t.binary = binary
	if t.database == network {
		return t.runIsolated(ctx)
	}
	return t.run(ctx)
}

func (t *torture) run(ctx context.Context) error {
	defer t.close()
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
	t.printLongest()
	t.findings.print(t.out, t.database == network)
	m, known := mutantNamed(t.mutant)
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
	databases, err := t.startDatabase(ctx)
	if err != nil {
		return err
	}
	address := "127.0.0.1"
	vault := ""
	if t.database == network {
		address = witnessHost.address()
		vault = vaultConnector()
	}
	t.witness, err = newWitness(address, t.seed, &t.counts)
	if err != nil {
		return err
	}
	shared := map[string]string{}
	for i, database := range databases {
		shared[home.Config] = file("behest.yaml", "DATABASE", database, "WITNESS", t.witness.URL, "# MORE_CONNECTORS\n", vault)
		if err := t.addNode(ctx, nodeHosts[i], shared); err != nil {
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
	if t.database == network {
		if err := t.readyFaults(ctx); err != nil {
			return err
		}
	}
	return t.hireStaff(ctx)
}

// startDatabase gives the database's name in each node's file.
func (t *torture) startDatabase(ctx context.Context) (_ []string, err error) {
	switch t.database {
	case postgres:
		t.postgres, err = storetest.StartIn(t.disk.dir)
		if err != nil {
			return nil, err
		}
		return slices.Repeat([]string{t.postgres.URL}, 3), nil
	case network:
		return []string{databaseURL(0), databaseURL(1), databaseURL(2)}, t.setUpNetwork(ctx)
	}
	return []string{sqlite}, nil
}

// addNode gives a new home the shared files, starts it, and adds its keys to them.
func (t *torture) addNode(ctx context.Context, h host, shared map[string]string) error {
	log, err := os.Create(filepath.Join(t.dir, h.name+".log"))
	if err != nil {
		return err
	}
	n := &node{host: h, home: filepath.Join(t.disk.dir, h.name), log: log}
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
	inject := t.injectFaults
	if t.database == network {
		inject = t.runLaps
	}
	if err := inject(ctx); err != nil {
		return err
	}
	if err := t.lastFaults(ctx); err != nil {
		return err
	}
	calmed := time.Now()
	stopLoading()
	t.witness.calm.Store(true)
	for _, p := range t.probes {
		runs.Go(func() {
			p.calling.Wait()
			t.follow(following, p.run)
		})
	}
	giveUp := time.AfterFunc(t.timeToEnd(), end)
	defer giveUp.Stop()
	runs.Wait()
	fmt.Fprintf(t.out, "The faults took %.0f s, and the last runs %.1f s more.\n",
		calmed.Sub(t.began).Seconds(), time.Since(calmed).Seconds())
	return ctx.Err()
}

// timeToEnd is how long the last runs are given. Those that a network's mutant has lost would never end.
func (t *torture) timeToEnd() time.Duration {
	if networkMutants[t.mutant].shownBy != "" {
		return 5 * time.Second
	}
	return patience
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
	if t.cluster != nil {
		t.cluster.close()
	}
	if t.disk != nil {
		t.disk.close()
	}
	t.events.Close()
}
