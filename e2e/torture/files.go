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
)

//go:embed files
var files embed.FS

// file gives one of the files with its limits, and any other pairs of a name and a value, filled in.
func file(name string, pairs ...string) string {
	text, err := files.ReadFile("files/" + name)
	if err != nil {
		panic(err)
	}
	return strings.NewReplacer(append(pairs, "RUN_BUDGET", fmt.Sprint(runBudget), "MOST_WIRES", fmt.Sprint(mostWires),
		"ROLE_BUDGET", fmt.Sprint(roleBudget), "ROLE_WINDOW", roleWindow.String(), "LARGE", fmt.Sprint(large))...).Replace(string(text))
}

// opOf gives the operation of a permit, which is named as the witness names it.
func opOf(permit string) string {
	if permit == "post" {
		return "books.post"
	}
	return "bank." + permit
}
