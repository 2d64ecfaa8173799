//go:build linux

package main

import (
	"fmt"
	"io"
	"slices"
	"sync/atomic"
)

// counted is something that the load or a fault did.
type counted int

const (
	kills counted = iota
	killsAtWork
	killsAtStart
	brokerKills
	freezes
	absences
	restarts
	fullDisks
	droppedRequests
	droppedReplies
	lateReplies
	droppedAnswers
	agentRuns
	workflows
	effects
	keyedRepeats
	verifyingReads
	settledDoubts
	approvals
	refusals
	revocations
	callsAfterRevocation
	overBudget
	overRoleBudget
	compensated
	exits
	resumptions
	dishonestRuns
	dishonestEffects
	errorsAfterDoing
	lateSuccesses
	answersTaken
	answersRefused
	expiries
	demotions
	disablings
	partedWithLock
	partedInCommit
	partedWithLease
	partedFromWitness
	bouncerRestarts
	standbysParted
	primariesKilled
	failoversAfterCancel
	failoversAfterRestart
	primariesCutOff
	primariesDeposed
	kindsCounted
)

// kinds gives each its name, and the least that a run must have for each 1,000 kills. One that has a floor needs at least one.
var kinds = [kindsCounted]struct {
	name  string
	floor int
}{
	kills:                {"kills", 1000},
	killsAtWork:          {"kills that cut a client's call", 500},
	killsAtStart:         {"kills during start-up", 20},
	brokerKills:          {"brokers killed under a node that ran on", 200},
	freezes:              {"freezes", 10},
	absences:             {"nodes left dead past their silence", 0},
	restarts:             {"database restarts", 0},
	fullDisks:            {"full disks that refused a write", 4},
	droppedRequests:      {"requests dropped by the witness", 30},
	droppedReplies:       {"replies dropped by the witness", 60},
	lateReplies:          {"replies after the deadline", 10},
	droppedAnswers:       {"answers dropped by an agent", 60},
	agentRuns:            {"agents' runs", 150},
	workflows:            {"workflows", 100},
	effects:              {"effects", 2000},
	keyedRepeats:         {"resends that a key made harmless", 50},
	verifyingReads:       {"reads to verify a doubt", 50},
	settledDoubts:        {"doubts settled by a person", 100},
	approvals:            {"approvals", 50},
	refusals:             {"refusals by a person", 10},
	revocations:          {"revocations", 50},
	callsAfterRevocation: {"calls made after a revocation", 50},
	overBudget:           {"calls denied by a run's budget", 20},
	overRoleBudget:       {"calls denied by the role's budget", 0},
	compensated:          {"workflows that compensated", 10},
	exits:                {"starts that failed with the database away", 0},
	resumptions:          {"runs that were set aside, and resumed", 0},
	dishonestRuns:        {"dishonest runs", 250},
	dishonestEffects:     {"effects of dishonest runs", 600},
	errorsAfterDoing:     {"errors from a witness that had done the work", 400},
	lateSuccesses:        {"successes that were kept back", 10},
	answersTaken:         {"dishonest answers taken", 250},
	answersRefused:       {"dishonest answers refused", 200},
	expiries:             {"expiries in mid-call", 10},
	demotions:            {"demotions in mid-call", 10},
	disablings:           {"disablings in mid-call", 10},

	partedWithLock:        {"nodes parted while they had a run's lock", 0},
	partedInCommit:        {"nodes parted between a commit and its answer", 0},
	partedWithLease:       {"nodes parted while they had a lease", 0},
	partedFromWitness:     {"nodes parted from the witness with a request unsent", 0},
	bouncerRestarts:       {"restarts of PgBouncer between a commit and its answer", 0},
	standbysParted:        {"standbys parted until commits hung", 0},
	primariesKilled:       {"failovers from a primary that was killed", 0},
	failoversAfterCancel:  {"failovers after hanging commits were cancelled", 0},
	failoversAfterRestart: {"failovers after a restart with commits hanging", 0},
	primariesCutOff:       {"failovers from a primary that was cut off", 0},
	primariesDeposed:      {"failovers from a primary that ran on within reach", 0},
}

type counts [kindsCounted]atomic.Int64

func (c *counts) add(what counted) { c[what].Add(1) }

func (c *counts) of(what counted) int { return int(c[what].Load()) }

func floorOf(what counted, o options) int {
	switch {
	case o.database == network && slices.Contains([]counted{killsAtStart, brokerKills, freezes, fullDisks}, what):
		return 0
	case o.database == network && (what == kills || what == killsAtWork):
		return 100
	case o.database == postgres && (what == restarts || what == absences && !o.brief):
		return 4
	case o.mutant != "" && what == fullDisks:
		return 0
	case o.given != "" && what == brokerKills:
		return 0
	}
	return kinds[what].floor
}

// leastOf is how often something must occur in a run.
func leastOf(what counted, o options) int {
	if o.database == network && slices.ContainsFunc(o.chosenFaults(), func(f networkFault) bool { return f.counts == what }) {
		return o.laps
	}
	return (floorOf(what, o)*o.kills + 999) / 1000
}

// lacking says where the run has done too little so far.
func (c *counts) lacking(o options) (all []string) {
	for what, kind := range kinds {
		least := leastOf(counted(what), o)
		if c.of(counted(what)) < least {
			all = append(all, fmt.Sprintf("%d %s, and it needs %d", c.of(counted(what)), kind.name, least))
		}
	}
	return all
}

// print leaves out what never occurred.
func (c *counts) print(to io.Writer) {
	for what, kind := range kinds {
		if n := c.of(counted(what)); n > 0 {
			fmt.Fprintf(to, "%8d  %s\n", n, kind.name)
		}
	}
}
