package mcp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"behest/internal/kernel/operation"
)

func TestDeadChildIsInDoubtAndRestarted(t *testing.T) {
	s := connect(t, playing("sdk"))
	listing, pid := s.tools(), s.text("pid", `{}`)
	equal(t, "outcome", outcome(s.do("die", `{}`)), "in doubt")
	equal(t, "listing", s.tools(), listing)
	equal(t, "the child is the same", s.text("pid", `{}`) == pid, false)
	equal(t, "sends", strings.Join(s.log(), " "), "committed")
}

func TestReplyJustBeforeExitCounts(t *testing.T) {
	s := connect(t, playing("brief"))
	equal(t, "outcome", outcome(s.do("say", say(`"result":{"x":"PAD"}`, 1<<20))), "{}")
}

func TestEnvironmentIsMinimal(t *testing.T) {
	t.Setenv("OPERATOR_SECRET", "1")
	o := playing("sdk")
	o.Env["KEY"], o.Args = "credential://erp", []string{"key=credential://erp"}
	o.Resolve = func(_ context.Context, setting string) (string, error) {
		return strings.ReplaceAll(setting, "credential://erp", "s3cret"), nil
	}
	seen := strings.Split(connect(t, o).text("env", `{}`), "\n")
	for line, want := range map[string]bool{"OPERATOR_SECRET=1": false, "PATH=" + os.Getenv("PATH"): true, "KEY=s3cret": true, "key=s3cret": true} {
		equal(t, line, slices.Contains(seen, line), want)
	}
	equal(t, "the options", o.Env["KEY"]+" "+o.Args[0], "credential://erp key=credential://erp")
}

func TestNoiseIsLoggedInWholeLines(t *testing.T) {
	s := connect(t, playing("noisy"))
	equal(t, "outcome", outcome(s.do("say", say(`"result":{}`, 0))), "{}")
	lines := slices.DeleteFunc(s.log(), func(line string) bool { return strings.Contains(line, "no name") })
	slices.Sort(lines)
	equal(t, "log", strings.Join(lines, "|"), `Listening...|warning|{"level":30}`)
}

func TestStdioHangEndsWithItsContext(t *testing.T) {
	s := connect(t, playing("sdk"))
	pid := s.text("pid", `{}`)
	hung, cancel := s.background("hang", `{}`)
	equal(t, "log", receive(t, s.lines), "hanging")
	cancel()
	equal(t, "outcome", hung(), "in doubt")
	equal(t, "log", receive(t, s.lines), "cancelled")
	equal(t, "the child", s.text("pid", `{}`), pid)
}

func TestChildThatStopsReadingBlocksNobody(t *testing.T) {
	s := connect(t, playing("deaf"))
	stuck, cancel := s.background("say", say(strings.Repeat("x", operation.MaxArgs/2), 0))
	for receive(t, s.lines) != "deaf" {
		continue
	}
	queued, cancelQueued := s.background("say", `{}`)
	// Whether or not it has reached the queue by then, the outcome is the same.
	time.AfterFunc(50*time.Millisecond, cancelQueued)
	equal(t, "the call behind it", queued(), "not done")
	cancel()
	equal(t, "the call half written", stuck(), "in doubt")
}

func TestFailedStartIsExplainedAndRemembered(t *testing.T) {
	s := connect(t, playing("crash"))
	_, first := s.Tools(s.ctx)
	for _, want := range []string{"starting\n  ERP_KEY is not set", "by hand"} {
		if !strings.Contains(fmt.Sprint(first), want) {
			t.Errorf("%v\nlacks %q", first, want)
		}
	}
	s.latest.at = time.Now().Add(patience)
	_, again := s.Tools(s.ctx)
	equal(t, "the error is remembered", errors.Is(again, first), true)
	s.age()
	equal(t, "outcome", outcome(s.do("say", `{}`)), "not done")
	equal(t, "lines from two starts", len(s.log()), 4)
}

func TestUnusableOptionsAreNotDone(t *testing.T) {
	unresolved := playing("sdk")
	unresolved.Resolve = func(context.Context, string) (string, error) { return "", errors.New("no such credential") }
	for name, o := range map[string]Options{"empty": {}, "missing": {Command: filepath.Join(t.TempDir(), "missing")}, "unresolved": unresolved} {
		result, err := connect(t, o).do("echo", `{}`)
		equal(t, name, outcome(result, err), "not done")
		equal(t, name+" names the credential", strings.Contains(fmt.Sprint(err), "no such credential"), name == "unresolved")
	}
}
