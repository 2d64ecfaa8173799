package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"behest/internal/audit/report"
)

// printGrant shows permits and a budget. For a grant that is in force it also shows what has been used.
func (a *app) printGrant(permits []report.Permit, budget []report.Meter, inForce bool) {
	a.printPermits(permits, inForce)
	fmt.Fprintln(a.out, "\nBudget")
	var rows [][]string
	for _, m := range budget {
		limit := join(" per ", cmp.Or(string(m.Max), "unlimited"), m.Per)
		if inForce {
			limit = string(m.Spent) + " of " + limit
		}
		rows = append(rows, []string{"", m.Meter, limit})
	}
	table(a.out, rows)
}

func (a *app) printPermits(permits []report.Permit, inForce bool) {
	fmt.Fprintln(a.out, "\nPermits")
	for _, p := range permits {
		a.printPermit(p, inForce)
	}
}

func (a *app) printPermit(p report.Permit, inForce bool) {
	linef(a.out, "  %s: %s", p.Name, strings.Join(p.Ops, ", "))
	var lines, facts []string
	if inForce {
		facts = []string{string(p.State), "used " + strconv.Itoa(p.Used)}
	} else {
		lines = []string{p.Why}
	}
	facts = append(facts, limits(p)...)
	lines = append(lines, argumentLimits(p)...)
	lines = append(lines, strings.Join(facts, ", "))
	for _, line := range lines {
		if line != "" {
			linef(a.out, "      %s", shortPaths(line))
		}
	}
	rows := withoutBlank([][]string{
		{"purpose", p.Purpose},
		{"available", p.Available},
		{"duration", p.Duration},
		{"renewal on", strings.Join(p.Renewal, "; ")},
		{"if inactive", p.Inactivity},
		{"enforced by", p.Enforcement},
		{"owner", p.Owner},
		{"evidence", p.Evidence},
	})
	for _, row := range rows {
		linef(a.out, "      %-12s %s", row[0], row[1])
	}
}

func (a *app) printPermitStates(permits []report.Permit) {
	rows := [][]string{{"PERMIT", "STATE", "AVAILABLE"}}
	for _, p := range permits {
		rows = append(rows, []string{p.Name, string(p.State), p.Available})
	}
	table(a.out, rows)
}

func argumentLimits(p report.Permit) []string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(p.Args)) {
		if name != "*" {
			lines = append(lines, name+": "+p.Args[name])
		}
	}
	rest := p.Args["*"]
	switch {
	case rest == "":
		return lines
	case lines == nil:
		return []string{"any argument: " + rest}
	}
	return append(lines, "any other argument: "+rest)
}

// limits puts into words all that bounds a permit, but for its arguments.
func limits(p report.Permit) []string {
	var facts []string
	if p.Ask {
		facts = append(facts, "asks each time")
	}
	if p.Times > 0 {
		facts = append(facts, "at most "+plural(p.Times, "use"))
	}
	facts = append(facts,
		prefixed("when ", p.When),
		p.Sum,
		prefixed("only via ", strings.Join(p.Via, " or ")),
		prefixed("starts on ", p.StartsOn),
		prefixed("ends on ", p.EndsOn),
		prefixed("expires ", localTime(p.ExpiresAt)),
		prefixed("suspends if unused until ", localTime(p.SuspendsAt)),
		prefixed("added by ", p.AddedBy),
		prefixed("kept for this project as ", p.Kept),
	)
	return nonEmpty(facts)
}
