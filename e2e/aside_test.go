//go:build unix

package e2e

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"

	"behest/internal/server"
	"behest/internal/server/home"
)

// dieIn, in the environment, turns the test binary into a server that dies inside a transaction which that function began.
const dieIn = "BEHEST_E2E_DIE_IN"

func serveUntilIn(function string) error {
	h, err := home.Find()
	if err != nil {
		return err
	}
	s, err := server.Start(context.Background(), server.Options{Home: h, Now: func() time.Time {
		if stack := string(debug.Stack()); strings.Contains(stack, function) && strings.Contains(stack, "(*Ledger).transact") {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
		return time.Now()
	}})
	if err != nil {
		return err
	}
	<-s.Stopping()
	return errors.New("the server was stopped before it was killed")
}

// poisoned starts a server that any workflow's move ends.
func (d *desk) poisoned() *victim {
	program, err := os.Executable()
	d.must(err)
	v := &victim{d.command(program), make(chan struct{})}
	v.Env = append(v.Env, dieIn+"=(*Coordinator).drive")
	d.must(v.Start())
	go func() { _ = v.Wait(); close(v.dead) }()
	return v
}

// setAside issues a workflow whose pure step ends the server twice, beside one that sleeps. It leaves no server running.
func (d *desk) setAside() (poison, sleeper string) {
	d.write("sleep.yaml", "purpose: Sleep\nsteps: {one: {sleep: 1h}}")
	d.write("poison.yaml", "purpose: Poison\nsteps: {one: {compute: 7}}\noutput: ${{ steps.one }}")
	sleeper = d.outcome("run", "--no-wait", "sleep.yaml").Get("run").String()
	d.behest("stop")

	first := d.poisoned()
	d.until("the server is up", func() bool { return d.home.Address().PID == first.Process.Pid })
	token, err := os.ReadFile(d.home.Path(home.Token))
	d.must(err)
	issue := d.command(binary, "run", "poison.yaml")
	issue.Env = append(issue.Env, "BEHEST_URL="+d.home.Address().URL, "BEHEST_TOKEN="+string(token)) // It is to start no server.
	_ = issue.Run()
	d.until("the step has ended the server", first.killed)
	d.until("it has ended the next", d.poisoned().killed)

	third := d.poisoned()
	d.until("the third is up", func() bool { return d.home.Address().PID == third.Process.Pid })
	stuck := d.behest("runs", "--stuck")
	d.want(stuck, "#", "1", "0.purpose", "Poison", "0.set_aside", "true")
	poison = stuck.Get("0.run").String()
	d.want(d.behest("requests"), "#", "1", "0.kind", "notice", "0.run", poison)
	d.says(d.output(binary, "show", poison), "working out its next steps", "behest resume "+poison)
	if third.killed() {
		d.Fatal("the step ended a third server")
	}
	third.kill()
	return poison, sleeper
}

func TestAStepThatEndsTheServerTwiceWaitsToBeResumed(t *testing.T) {
	d := newDesk(t)
	poison, sleeper := d.setAside()
	d.want(d.behest("show", sleeper), "state", "waiting", "set_aside", "")
	d.want(d.behest("show", poison), "set_aside", "true")
	d.want(d.behest("resume", poison), "state", "done", "output", "7", "set_aside", "")
	d.want(d.behest("requests"), "#", "0")
}

func TestARunThatIsSetAsideCanBeCancelled(t *testing.T) {
	d := newDesk(t)
	poison, _ := d.setAside()
	d.want(d.behest("cancel", poison), "state", "cancelled")
	d.want(d.behest("runs", "--stuck"), "#", "0")
}
