//go:build linux

package main

import (
	"embed"
	"fmt"
	"strings"
	"time"
)

// The limits that the files set and the checks hold the witness's journal to. Amounts are in EUR.
const (
	runBudget  = 120
	mostWires  = 3
	roleBudget = 150
	roleWindow = 10 * time.Second
	// large is the least amount that needs an approval.
	large = 30

	// The limits of the roles that issue dishonest runs.
	spenderBudget = 60
	roleTimes     = 2
	roleSum       = 60
	// huge is the least amount of theirs that needs both a controller and an auditor.
	huge = 40
)

//go:embed files
var files embed.FS

// file gives one of the files with its limits, and any other pairs of a name and a value, filled in.
func file(name string, pairs ...string) string {
	text, err := files.ReadFile("files/" + name)
	if err != nil {
		panic(err)
	}
	pairs = append(pairs,
		"RUN_BUDGET", fmt.Sprint(runBudget),
		"MOST_WIRES", fmt.Sprint(mostWires),
		"ROLE_BUDGET", fmt.Sprint(roleBudget),
		"ROLE_WINDOW", roleWindow.String(),
		"LARGE", fmt.Sprint(large),
		"HUGE", fmt.Sprint(huge),
		"SPENDER_BUDGET", fmt.Sprint(spenderBudget),
		"ROLE_TIMES", fmt.Sprint(roleTimes),
		"ROLE_SUM", fmt.Sprint(roleSum),
	)
	return strings.NewReplacer(pairs...).Replace(string(text))
}

// opOf gives the operation of a permit, which is named as the witness names it.
func opOf(permit string) string {
	if permit == "post" {
		return "books.post"
	}
	return "bank." + permit
}

// isVerifyingRead reports whether an operation is the read of an on_doubt.
func isVerifyingRead(op string) bool { return strings.HasSuffix(op, ".find") }

// runRef gives the reference of a payment's run.
func runRef(payment string) string {
	run, _, _ := strings.Cut(payment, "-")
	return run
}
