package main

import (
	"fmt"
	"log"
	"strconv"
	"strings"

	"behest/bench/figure"
)

const (
	fewEntries, manyEntries = 10_000, 2_000_000
	// stepsInAFiller is the length of the runs that fill a home.
	stepsInAFiller = 50
)

// history times one client's calls in a home with many entries, and in one with few.
func history(r *rig) ([]figure.Comparison, error) {
	var sides []*side
	for _, entries := range []int{r.size(manyEntries), r.size(fewEntries)} {
		b, err := r.behest(stdioBank())
		if err != nil {
			return nil, err
		}
		if err := b.fill(entries); err != nil {
			return nil, err
		}
		// Each round has a new run, and is short, since its own calls add to the small home.
		sides = append(sides, ours(figure.Number(float64(entries))+" entries", b.pid, func() (float64, int, error) {
			a, err := b.agent()
			if err != nil {
				return 0, 0, err
			}
			return timed(r.size(callsInARound/4), a.pay)()
		}))
	}
	err := r.interleave(sides...)
	return []figure.Comparison{{
		Measure: "A call, " + sides[0].Name + " stored",
		Unit:    "ms",
		Ours:    sides[0].Series,
		Beside:  sides[1].Series,
		Target:  figure.AtMost(1.3),
	}}, err
}

// fill runs workflows until the ledger has at least so many entries.
func (b *behest) fill(want int) error {
	first, err := b.entries()
	if err != nil {
		return err
	}
	have := first
	runs := 0
	for have < want {
		more := 1
		if runs > 0 {
			// No more at once than the server keeps in memory.
			more = min((want-have)*runs/(have-first)+1, 1000)
		}
		if err := b.issueMany(fmt.Sprintf(counting, stepsInAFiller), more); err != nil {
			return err
		}
		runs += more
		have, err = b.entries()
		if err != nil {
			return err
		}
		log.Printf("%d runs have made %d entries", runs, have)
	}
	return nil
}

// entries seals the ledger, and gives its size.
func (b *behest) entries() (int, error) {
	signed, err := b.get("/checkpoint")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(signed.Get("checkpoint").Str, "\n")
	size, _, _ := strings.Cut(rest, "\n")
	return strconv.Atoi(size)
}
