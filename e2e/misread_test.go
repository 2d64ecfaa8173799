//go:build unix

package e2e

import (
	"compress/gzip"
	"io"
	"os"
	"strings"
	"testing"

	"behest/internal/server/home"
)

// misreadDesk has a home that the first release made from the tasks beside it, taking `! x` for `x`. It ran finished.yaml,
// left misread.yaml and sound.yaml waiting, and has keys for both and a schedule for the first. Its keys guard nothing else.
func misreadDesk(t *testing.T) *desk {
	d := newDesk(t)
	d.must(os.CopyFS(d.path("old"), os.DirFS("testdata/misread")))
	for _, file := range []string{home.Config, home.MasterKey, home.Token, home.PublicKey} {
		d.must(d.home.Write(file, strings.TrimSpace(d.read("old/home/"+file))))
	}
	packed, err := gzip.NewReader(strings.NewReader(d.read("old/home/behest.db.gz")))
	d.must(err)
	database, err := io.ReadAll(packed)
	d.must(err)
	d.must(os.WriteFile(d.home.Path(home.Database), database, 0o600))
	return d
}

func (d *desk) runFor(purpose string) string {
	return d.behest("runs").Get(`#(purpose=="` + purpose + `").run`).Str
}

func (d *desk) says(got string, parts ...string) {
	d.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			d.Fatalf("%q is not in %s", part, got)
		}
	}
}

func (d *desk) mendRule() {
	d.must(d.home.Write(home.Config, anyPort+"\npolicy: [{name: teams-only, deny: '!args.space.startsWith(\"team\")'}]"))
}

func (d *desk) runWithKey(task string) string {
	d.behest("runs")
	c := d.command(binary, "run", "old/tasks/"+task+".yaml", "--no-wait")
	c.Env = append(c.Env, "BEHEST_TOKEN="+d.read("old/"+task+".key"))
	said, _ := c.CombinedOutput()
	return string(said)
}

func TestAnInvertedRuleInAnOldHomeDecidesNoNewCall(t *testing.T) {
	d := misreadDesk(t)
	d.want(d.behest("verify"), "ok", "true")
	d.want(d.behest("replay", "--all"), "runs", "3", "state", "same")
	d.says(d.outcome("doctor").Raw, "behest.yaml:4: YAML drops a !", "no call is decided until")
	d.says(d.outcome("run", "old/tasks/private.yaml").Raw, "behest.yaml:4: YAML drops a !")

	// As it was read, the rule would deny this run's call. It waits instead, over a restart too.
	sound := d.runFor("Close books")
	d.behest("signal", sound, "go")
	d.behest("stop")
	d.until("the run has been looked at", func() bool {
		d.behest("runs")
		log, _ := os.ReadFile(d.home.Path(home.Log))
		return strings.Contains(string(log), "line 4 of behest.yaml does not mean what it seems to")
	})
	d.want(d.behest("log", sound), `#(kind%"call.*")#|#`, "0")

	d.mendRule()
	d.want(d.behest("resume", sound), "state", "done")
	d.says(d.outcome("run", "old/tasks/private.yaml").Raw, "rule teams-only forbids it")
}

func TestAnOldRunOfAMisreadTaskWaitsForAPerson(t *testing.T) {
	d := misreadDesk(t)
	d.mendRule()
	d.says(d.outcome("doctor").Raw, "key misread", "schedule misread", "child.yaml:6: YAML drops a !")
	d.says(d.runWithKey("misread"), "child.yaml:6: YAML drops a !")

	run := d.runFor("Start a child later")
	d.behest("signal", run, "go")
	d.says(d.behest("requests").Raw+d.behest("show", run).Raw, "line 6 of child.yaml does not mean what it seems to")
	d.request()
	d.want(d.behest("log", run), `#(kind=="call.intent")#|#`, "0")

	d.behest("renew", run, "--yes")
	d.behest("stop")
	d.want(d.behest("resume", run), "state", "done")
	d.want(d.behest("log", run), `#(kind=="grant.suspended")#|#`, "1")
}

func TestTheListsSayWhichOldOrdersIssueNothing(t *testing.T) {
	d := misreadDesk(t)
	d.mendRule()
	d.want(d.behest("key", "list"), `#(name=="sound").problem`, "")
	for _, kind := range []string{"key", "schedule"} {
		said, err := d.command(binary, kind, "list").CombinedOutput()
		d.must(err)
		d.says(string(said), "The "+kind+" misread issues nothing, since line 6 of child.yaml does not mean what it seems to")
	}
}

func TestAnUpgradeChangesNoBuiltInOperation(t *testing.T) {
	d := misreadDesk(t)
	d.mendRule()
	d.want(d.behest("ops", "files.read"), "0.op", "files.read", "0.changed", "", "0.input.properties.encoding.type", "string")
}

func TestEachCommandSaysThatAnOldHomeHasLostItsDatabase(t *testing.T) {
	d := misreadDesk(t)
	token := d.read("old/home/token")
	d.must(os.Remove(d.home.Path(home.Database)))
	for _, command := range []string{"doctor", "verify", "runs", "requests", "serve", "run task.yaml", "check task.yaml", "console",
		"export all.jsonl", "replay --all", "person list", "resume run_x", "unpause", "migrate postgres://behest@127.0.0.1:1/unreached"} {
		c := d.command(binary, strings.Fields(command)...)
		said, _ := c.CombinedOutput()
		if c.ProcessState.ExitCode() != 1 || !strings.Contains(string(said), "this home has lost its database") {
			t.Errorf("%s exits %d with %s", command, c.ProcessState.ExitCode(), said)
		}
	}
	kept, err := os.ReadFile(d.home.Path(home.Token))
	d.must(err)
	if _, err := os.Stat(d.home.Path(home.Database)); err == nil || string(kept) != token {
		t.Error("a database was made, or the token replaced")
	}
}

func TestAnOldTaskWhosePurposeWasCutStillServes(t *testing.T) {
	d := misreadDesk(t)
	d.mendRule()
	d.behest("amend", d.runFor("Close books"), "--input", "n=2")
	said := d.runWithKey("sound")
	if runs := d.behest("runs").Get(`#(via=="key:sound")#|#`).Int(); runs != 1 {
		t.Errorf("the key issued %d runs: %s", runs, said)
	}
}
