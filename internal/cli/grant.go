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

func (a *app) printPermits(permits []report.Permit, inForce bool) {
	fmt.Fprintln(a.out, "\nPermits")
	for _, p := range permits {
		facts := limits(p)
		if inForce {
			facts = append([]string{string(p.State), "used " + strconv.Itoa(p.Used)}, facts...)
		}
		linef(a.out, "  %s: %s", p.Name, strings.Join(p.Ops, ", "))
		for _, line := range slices.Concat([]string{map[bool]string{false: p.Why}[inForce]}, argumentLimits(p), []string{strings.Join(facts, ", ")}) {
			if line != "" {
				linef(a.out, "      %s", nearby(line))
			}
		}
		for _, row := range [][2]string{{"purpose", p.Purpose}, {"available", p.Available}, {"duration", p.Duration}, {"renewal on", strings.Join(p.Renewal, "; ")},
			{"if inactive", p.Inactivity}, {"enforced by", p.Enforcement}, {"owner", p.Owner}, {"evidence", p.Evidence}} {
			if row[1] != "" {
				linef(a.out, "      %-12s %s", row[0], row[1])
			}
		}
	}
}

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

func argumentLimits(p report.Permit) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(p.Args)) {
		if name != "*" {
			lines = append(lines, name+": "+p.Args[name])
		}
	}
	if rest := p.Args["*"]; rest != "" {
		lines = append(lines, map[bool]string{true: "any argument: ", false: "any other argument: "}[lines == nil]+rest)
	}
	return lines
}

// limits puts into words all that bounds a permit, but for its arguments.
func limits(p report.Permit) (facts []string) {
	say := func(before, what string) {
		if what != "" {
			facts = append(facts, before+what)
		}
	}
	if p.Ask {
		say("", "asks each time")
	}
	if p.Times > 0 {
		say("at most ", plural(p.Times, "use"))
	}
	say("when ", p.When)
	say("", p.Sum)
	say("only via ", strings.Join(p.Via, " or "))
	say("starts on ", p.StartsOn)
	say("ends on ", p.EndsOn)
	say("expires ", when(p.ExpiresAt))
	say("suspends if unused until ", when(p.SuspendsAt))
	say("added by ", p.AddedBy)
	return facts
}
