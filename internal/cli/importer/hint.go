package importer

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/kernel/operation"
)

// Hint gives the operator's file with the effects that a connector's server claims
// for its operations, unless they have been written before.
func (c *Connector) Hint(text string, ops []report.Operation) string {
	found := unlistedLine(c.Name).FindStringSubmatch(text)
	if found == nil {
		return text
	}
	line, margin := found[0], found[1]
	var rows string
	for _, op := range ops {
		_, tool := operation.Split(op.Op)
		if op.Problem != "" || !canBeKey(tool) {
			continue
		}
		effect, comment := hintedEffect(op)
		if c.server.turnedOff(tool) {
			effect = operation.Irreversible
			comment = " # turned off in the client"
			c.Notes = append(c.Notes, tool+" is turned off in the client; here it counts as irreversible, so each call asks")
		}
		rows += fmt.Sprintf("  %s: {effect: %s}%s\n", quote(tool), effect, comment)
	}
	if rows == "" {
		return text
	}
	return strings.Replace(text, line, indent("operations: # the server's own hints: keep or change them\n"+rows, margin, text), 1)
}

// unlistedLine matches the line that stands for a connector's operations until it has started, and captures its margin.
func unlistedLine(name string) *regexp.Regexp {
	return regexp.MustCompile(`(?m)^( +)operations: \{\} +` + regexp.QuoteMeta(fmt.Sprintf(unlisted, name)) + `\r?\n`)
}

func isUnlisted(text, name string) bool { return unlistedLine(name).MatchString(text) }

// canBeKey reports whether a tool can be named under operations.
// There "*" would speak for every tool, "<<" is refused, and YAML bounds a key's length.
func canBeKey(tool string) bool { return tool != "*" && tool != "<<" && len(quote(tool)) <= 256 }

// hintedEffect gives the effect that a server claims, and a comment if it claims none.
func hintedEffect(op report.Operation) (effect operation.Effect, comment string) {
	destructive, said := op.Hints["destructiveHint"]
	switch {
	case op.Hints["readOnlyHint"]:
		return operation.Read, ""
	case !said:
		return operation.Irreversible, " # the server does not say"
	case destructive:
		return operation.Irreversible, ""
	}
	return operation.Reversible, ""
}

// startProblem says why a connector's server did not start, if that is all that its list of operations holds.
func (c *Connector) startProblem(ops []report.Operation) string {
	if len(ops) == 1 && ops[0].Op == c.Name+".*" {
		return ops[0].Problem
	}
	return ""
}

// Count takes note of the operations that a connector has, or of why it has none.
func (c *Connector) Count(ops []report.Operation) {
	c.Effects = map[string]int{}
	c.Problem = c.startProblem(ops)
	if c.Problem != "" {
		return
	}
	for _, op := range ops {
		covered, _ := path.Match(c.Name+".*", op.Op)
		switch {
		case op.Problem != "":
			c.Notes = append(c.Notes, op.Op+" is "+op.Problem)
		case operation.IsMethod(op.Op):
			c.hasMethods = true
		case !covered:
			c.Notes = append(c.Notes, op.Op+" has a / in its name, so each call asks until a permit names it")
		default:
			c.Effects[string(op.Effect)]++
		}
	}
}
