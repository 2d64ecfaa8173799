//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// mutant is the product with one guard removed, and the check that must notice.
type mutant struct {
	caughtBy check
	file     string
	// edits holds pairs of a text that occurs exactly once and its replacement.
	edits []string
}

var mutants = map[string]mutant{
	"resend": {twice, "internal/kernel/operation/resend.go", []string{
		"return Doubt{Policy: DoubtAsk}", "return Doubt{Policy: DoubtSafe}"}},
	"revocation": {afterRevocation, "internal/kernel/decision/link.go", []string{
		"case link.RevokedByName(p) && (result == constraint.Fits || p.Ask):", "case link.RevokedByName(p) && result == constraint.Fits:\ncharged = p\ncase false:",
		"case link.Ended:", "case false:"}},
	"budget": {overspent, "internal/kernel/decision/link.go", []string{
		"if spent.Add(charge.Amount).Cmp(limit.Max) > 0 {", "if false {"}},
	// SQLite's writer answers first, and commits a moment later.
	"commit": {noIntent, "internal/store/sqlite/commit.go", []string{
		"defer func() { _ = inner.Rollback() }()", "early := false\ndefer func() { if !early { _ = inner.Rollback() } }()",
		"return inner.Commit()", "early = true\ntime.AfterFunc(10*time.Millisecond, func() { _ = inner.Commit() })\nreturn nil"}},
	"retry": {overTask, "internal/gate/redecide.go", []string{
		"afresh = !keyHolds(", "afresh = false && !keyHolds("}},
	"approval": {overApproved, "internal/record/decisioninput/case.go", []string{
		"c.Approvals = slices.Clip(c.effect.Unspent)", ""}},
	"not-happened": {overRole, "internal/gate/request/vouch.go", []string{
		"RolesKeep: !access.May(", "RolesKeep: false && !access.May("}},
	"error": {overRole, "internal/gate/land.go", []string{
		"return f.op.Atomic || turnedDown(err) == nil", "return true"}},
	"late": {overTask, "internal/gate/late.go", []string{
		"news, outcome.Recharged = f.unaccounted(effect)", "news, _ = f.unaccounted(effect)"}},
	"expiry": {afterAccess, "internal/kernel/decision/link.go", []string{
		"if state == grant.Active ||", "if state == grant.Active || state == grant.Expired ||"}},
	"disabled": {overApproved, "internal/gate/facts/facts.go", []string{
		"if person.Disabled && (!issuer || !s.grantIsStopped()) {", "if false {"}},
	"outsider": {wrongPerson, "internal/auth/access/concern.go", []string{
		"return len(decision.RoleObjections(&call.Question, &unspent)) == 0, nil", "return true, nil"}},
}

// networkMutant is one that only a fault of the network shows.
type networkMutant struct {
	mutant
	shownBy string
	// asynchronous leaves the product as it is, and has no commit wait for the standby.
	asynchronous bool
}

var networkMutants = map[string]networkMutant{
	"async": {shownBy: "cancelled", asynchronous: true, mutant: mutant{caughtBy: noIntent}},
	"cancel": {shownBy: "cancelled", mutant: mutant{noIntent, "internal/store/postgres/admit.go", []string{
		"return warned", "return warned && false"}}},
	"confirm": {shownBy: "cancelled", mutant: mutant{noIntent, "internal/ledger/nodes.go", []string{
		"SET node = node WHERE", "SET node = node WHERE FALSE AND"}}},
	"unsent": {shownBy: "witness", mutant: mutant{twice, "internal/connector/unsent.go", []string{
		"setSendLimit(socket, limit)", "setSendLimit(socket, 0)"}}},
	"admit": {shownBy: "deposed", mutant: mutant{health, "internal/store/postgres/admit.go", []string{
		"proveCommits(ctx, pg)\n", "nil\n"}}},
}

func mutantNamed(name string) (mutant, bool) {
	if m, known := networkMutants[name]; known {
		return m.mutant, true
	}
	m, known := mutants[name]
	return m, known
}

func mutantNames() []string {
	return slices.Concat(slices.Sorted(maps.Keys(mutants)), slices.Sorted(maps.Keys(networkMutants)))
}

func moduleRoot(ctx context.Context) (string, error) {
	said, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "behest").Output()
	if err != nil {
		return "", fmt.Errorf("run this in a checkout of Behest, with Go on the path: %w", err)
	}
	return strings.TrimSpace(string(said)), nil
}

// source gives the mutant's version of its file.
func (m mutant) source(root string) (string, error) {
	data, err := os.ReadFile(filepath.Join(root, m.file))
	if err != nil {
		return "", err
	}
	text := string(data)
	for edit := range slices.Chunk(m.edits, 2) {
		if n := strings.Count(text, edit[0]); n != 1 {
			return "", fmt.Errorf("%s has %q %d times, not once; bring e2e/torture/mutant.go up to date", m.file, edit[0], n)
		}
		text = strings.Replace(text, edit[0], edit[1], 1)
	}
	return text, nil
}

// build compiles the product, or a mutant of it, into dir. The checkout stays as it is.
func build(ctx context.Context, dir string, m mutant) (binary string, err error) {
	root, err := moduleRoot(ctx)
	if err != nil {
		return "", err
	}
	binary = filepath.Join(dir, "behest")
	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", binary}
	if m.file != "" {
		changed, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
		text, err := m.source(root)
		if err != nil {
			return "", err
		}
		replace, _ := json.Marshal(map[string]any{"Replace": map[string]string{filepath.Join(root, m.file): changed}})
		for path, data := range map[string][]byte{changed: []byte(text), overlay: replace} {
			if err := os.WriteFile(path, data, 0o600); err != nil {
				return "", err
			}
		}
		args = append(args, "-overlay", overlay)
	}
	c := exec.CommandContext(ctx, "go", append(args, "./cmd/behest")...)
	c.Dir, c.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if said, err := c.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, said)
	}
	return binary, nil
}
