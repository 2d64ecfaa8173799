//go:build linux

// Torture runs the real binary under a mixed load and seeded faults, and then holds the ledger
// against a witness's journal and what the clients were told. docs/torture.md describes it. Start at [run].
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	var o options
	flag.StringVar(&o.database, "database", sqlite, "sqlite for one node, postgres for three, or network for three with a standby")
	flag.IntVar(&o.kills, "kills", 1000, "the least number of kills")
	flag.IntVar(&o.laps, "laps", 9, "on the network, how often each fault is dealt")
	flag.StringVar(&o.only, "only", "", "on the network, deal only these faults, such as lock,deposed")
	flag.IntVar(&o.freezeEvery, "freeze-every", 50, "freeze a node once in so many rounds")
	flag.Uint64Var(&o.seed, "seed", 1, "chooses the load and the faults")
	flag.StringVar(&o.mutant, "mutant", "", "remove this guard, and succeed only if its check then fails")
	flag.StringVar(&o.given, "binary", "", "try this behest binary, and build none")
	flag.BoolVar(&o.brief, "brief", false, "leave out most of the faults that take long")
	flag.BoolVar(&o.noMount, "no-mount", false, "make the disk full with a file size limit, even where a tmpfs can be mounted")
	flag.BoolVar(&o.keep, "keep", false, "keep the evidence of a run that passes too")
	flag.Parse()
	o.out = os.Stdout
	if err := runUntilInterrupted(o); err != nil {
		fmt.Fprintln(os.Stderr, "torture:", err)
		os.Exit(1)
	}
}

func runUntilInterrupted(o options) error {
	if flag.NArg() > 0 {
		return errors.New("it takes only flags; see -help")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if dir := os.Getenv(insideVariable); dir != "" {
		return runInside(ctx, o, dir)
	}
	return run(ctx, o)
}
