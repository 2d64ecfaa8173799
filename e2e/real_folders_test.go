//go:build linux && real

package e2e

import (
	"os"
	"strings"
	"testing"
)

const writesInbox = `purpose: Work in the inbox
sandbox: {write: [inbox]}
permits: [{op: files.read, args: {path: {under: inbox}}}]
`

func TestRealProgramsFilesAreThereWhenItsStepEnds(t *testing.T) {
	eachAccount(t, func(a *account) {
		a.put("make.yaml", writesInbox+`acts:
  shell: {input: {line: {type: string}}, program: {command: [sh, -c, 'eval "$(sed "s/.*\"line\":\"\([^\"]*\)\".*/\1/")"']}}
steps:
  make: {act: shell, with: {line: "echo made >out.txt; echo planted >.envrc; mkfifo pipe"}}
  read: {needs: make, call: {op: files.read, args: {path: inbox/out.txt}}}
  again: {needs: read, act: shell, with: {line: "cat .envrc"}}
output: {read: "${{ steps.read.text }}", again: "${{ steps.again.text }}"}
`)
		run := a.exits(0, "run", "make.yaml")
		a.want(run, "output.read", "made\n", "output.again", "planted\n", "requests.0.changes.#.path", `[".envrc"]`)
		for _, name := range []string{"inbox/.envrc", "inbox/pipe"} {
			if _, err := os.Lstat(a.path(name)); err == nil {
				a.Errorf("%s has come back", name)
			}
		}
		a.exits(0, "undo", run.Get("run").Str)
		if _, err := os.Lstat(a.path("inbox/out.txt")); err == nil {
			a.Error("out.txt is still there after undo")
		}
	})
}

func TestRealProgramGetsAFileThatComesWhileItRuns(t *testing.T) {
	eachAccount(t, func(a *account) {
		a.put("wait.yaml", `purpose: Wait for a file
sandbox: {write: [inbox], direct: [../tmp]}
steps: {wait: {program: {command: [sh, -c, "touch ../../tmp/began; until [ -s late ]; do sleep 0.05; done; cp late seen"]}}}
`)
		run := a.own("run", "wait.yaml")
		a.must(run.Start())
		a.until("it has begun", func() bool {
			_, err := os.Stat(a.path("../tmp/began"))
			return err == nil
		})
		a.put("inbox/late", "news")
		a.must(run.Wait())
		if got := a.read("inbox/seen"); got != "news" {
			a.Errorf("it saw %q", got)
		}
	})
}

func TestRealProgramFailsIfItsFileDoesNotArrive(t *testing.T) {
	eachAccount(t, func(a *account) {
		a.put("make.yaml", writesInbox+`acts: {make: {program: {command: [sh, -c, "echo made >out.txt"]}}}
steps: {make: {act: make}}
`)
		mine, err := os.Create(a.path("inbox/out.txt"))
		a.must(err)
		defer mine.Close()
		if a.credential != nil {
			a.must(mine.Chown(ordinaryID, ordinaryID))
		}
		run := a.exits(1, "run", "make.yaml")
		if said := run.Get("error.message").Str; !strings.Contains(said, "out.txt") || a.read("inbox/out.txt") != "" {
			a.Errorf("the file that is open here holds %q, and the step said %q", a.read("inbox/out.txt"), said)
		}
	})
}

func TestRealEditsOutliveTheServerAndTheSupervisor(t *testing.T) {
	eachAccount(t, func(a *account) {
		a.put("work.yaml", writesInbox)
		agent := a.own("run", "work.yaml", "--", "sh", "-c", "while read name; do echo $name >$name; echo; done")
		lines, err := agent.StdinPipe()
		a.must(err)
		written, err := agent.StdoutPipe()
		a.must(err)
		a.must(agent.Start())
		write := func(name string) {
			_, err := lines.Write([]byte(name + "\n"))
			a.must(err)
			_, err = written.Read(make([]byte, 1))
			a.must(err)
		}
		arrives := func(name string) { a.until(name+" arrives", func() bool { return a.read("inbox/"+name) == name+"\n" }) }
		write("first")
		a.crash()
		write("second")
		arrives("first")
		arrives("second")
		write("third")
		a.must(agent.Process.Kill())
		_ = agent.Wait()
		arrives("third")

		run := a.behest("runs").Get("0.run").Str
		a.exits(0, "resume", run, "--", "sh", "-c", "rm first")
		a.want(a.behest("diff", run), "changes.#.path", `["second","third"]`)
		a.want(a.behest("show", run), `recent.#(state!="done")#`, "[]")
	})
}

func TestRealPathInAnInputStartsAtTheWorkingFolder(t *testing.T) {
	eachAccount(t, func(a *account) {
		a.put("work.yaml", "purpose: Work\ninput: {tree: {type: string}}\nsandbox: {write: ['${{ input.tree }}']}")
		agent := a.own("run", "../work.yaml", "--input", "tree=.", "--", "sh", "-c", "test ! -e ../work.yaml && echo x >made")
		agent.Dir = a.path("inbox")
		said, err := agent.CombinedOutput()
		a.must(err)
		diff := a.own("diff")
		diff.Dir = agent.Dir
		shown, err := diff.CombinedOutput()
		a.must(err)
		said = append(said, shown...)
		for _, want := range []string{"applied add made", "writes  " + a.path("inbox") + " (a copy", "changed  1 added"} {
			if !strings.Contains(string(said), want) {
				a.Errorf("%q is not in:\n%s", want, said)
			}
		}
	})
}
