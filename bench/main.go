// Command bench measures Behest beside its peers, on Linux. `make bench` installs the peers and runs it;
// docs/performance.md says what each figure includes. Every server is a process of its own on 127.0.0.1.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"behest/bench/figure"
	"behest/bench/part"
	"behest/internal/connector/broker"
	"behest/internal/sandbox"
)

// A row starts what it needs on the rig, and gives its comparisons.
type row struct {
	name    string
	measure func(*rig) ([]figure.Comparison, error)
}

// peerRows are measured by default, and plotted.
var peerRows = []row{
	{"latency", latency},
	{"throughput", throughput},
	{"decision", oneDecision},
	{"steps-sqlite", stepsOnSQLite},
	{"steps-postgres", stepsOnPostgres},
	{"waiting", waiting},
	{"history", history},
}

// otherRows are measured when they are named.
var otherRows = []row{
	{"neighbours", neighbours},
	{"conversation", conversation},
	{"table", table},
	{"folders", folders},
}

func namesOf(rows []row) []string {
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	return names
}

type options struct {
	root, out, profile string
	ways               string
	rounds             int
	scale              float64
	alone              bool
}

func main() {
	// With -profile this program is the server too, and so its sandboxes and brokers.
	sandbox.Init()
	broker.Init()
	log.SetFlags(log.Ltime)
	var err error
	if len(os.Args) > 1 && os.Args[1] == "part" {
		err = part.Run(os.Args[2:])
	} else {
		err = run()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run() error {
	rows := slices.Concat(peerRows, otherRows)
	names := namesOf(rows)
	var o options
	chosen := flag.String("rows", strings.Join(namesOf(peerRows), ","), "the rows to measure")
	flag.StringVar(&o.ways, "ways", "", "the ways of doing harm that the row neighbours tries; all by default")
	flag.StringVar(&o.root, "root", "..", "the checkout, with its built behest and its .tools")
	flag.StringVar(&o.out, "out", "../.tools/bench/results", "the folder that keeps each row's latest figures, and a plot of them all")
	flag.StringVar(&o.profile, "profile", "", "write profiles of Behest's server to this folder, as ROW-N.cpu and ROW-N.heap")
	flag.IntVar(&o.rounds, "rounds", 5, "how often each side is measured")
	flag.Float64Var(&o.scale, "scale", 1, "multiplies the length of a round and the size of the large homes")
	flag.BoolVar(&o.alone, "alone", false, "leave the peers out")
	flag.Parse()
	if flag.NArg() > 0 || o.rounds < 1 || !(o.scale > 0) {
		return errors.New("give only flags, with -rounds and -scale above 0; -help lists them")
	}
	wanted := strings.Split(*chosen, ",")
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return fmt.Errorf("there is no row %q; the rows are %s", name, strings.Join(names, ", "))
		}
	}
	for _, path := range []*string{&o.root, &o.out, &o.profile} {
		if *path == "" {
			continue
		}
		absolute, err := filepath.Abs(*path)
		if err != nil {
			return err
		}
		*path = absolute
	}

	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer restore()
	var measured []figure.Comparison
	var failures error
	for _, r := range rows {
		if !slices.Contains(wanted, r.name) || ctx.Err() != nil {
			continue
		}
		began := time.Now()
		found, err := measureAndSave(ctx, o, r)
		measured = append(measured, found...)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", r.name, err))
		}
		log.Printf("%s took %s", r.name, time.Since(began).Round(time.Second))
	}
	if len(measured) == 0 {
		return failures
	}
	fmt.Printf("%s\n\n%s", machine(), figure.Table(measured))
	if !slices.ContainsFunc(peerRows, func(r row) bool { return slices.Contains(wanted, r.name) }) {
		return failures
	}
	fmt.Printf("\nThe plot is %s\n", filepath.Join(o.out, figure.PlotFile))
	err := figure.Plot(o.out, namesOf(peerRows))
	return errors.Join(failures, err)
}

// measureAndSave gives a row's figures even if they cannot be saved.
func measureAndSave(ctx context.Context, o options, r row) ([]figure.Comparison, error) {
	found, err := onRig(ctx, o, r)
	if err != nil {
		return nil, err
	}
	return found, figure.Save(o.out, r.name, found)
}
