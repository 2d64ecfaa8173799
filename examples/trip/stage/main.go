// Command stage starts the trip example's services on loopback, sets up a home that reaches
// them, and runs the task. Run it in examples/trip. Arguments after -- go to `behest run`.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// stage is the example's servers and home. All of it is in dir, and ends with ctx.
type stage struct {
	ctx                context.Context
	dir, tools, behest string
	// The addresses of the real servers, and of this program's own.
	mail, caldav, issuer, front string
	journal                     *journal
	// log takes what the real servers say.
	log *os.File
	// undo holds what ends the stage, in reverse.
	undo []func()
}

func main() {
	s := &stage{journal: &journal{}}
	flag.StringVar(&s.tools, "tools", "../../.tools", "the folder in which make installed the servers")
	flag.StringVar(&s.behest, "behest", "../../behest", "the program")
	stay := flag.Bool("stay", false, "run nothing, and serve until standard input ends")
	flag.Parse()
	if err := s.play(*stay); err != nil {
		fmt.Fprintln(os.Stderr, "stage:", err)
		os.Exit(1)
	}
}

func (s *stage) play(stay bool) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if s.dir, err = os.MkdirTemp("", "behest-trip-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.dir)
	if s.log, err = os.Create(filepath.Join(s.dir, "servers.log")); err != nil {
		return err
	}
	defer s.log.Close()
	defer func() {
		for _, undo := range slices.Backward(s.undo) {
			undo()
		}
	}()
	s.ctx = ctx
	for _, step := range []func() error{s.startOAuth, s.startMail, s.startCalendar, s.startFront, s.setUpHome, s.login} {
		if err := step(); err != nil {
			said, _ := os.ReadFile(s.log.Name())
			return fmt.Errorf("%w\n%s", err, said)
		}
	}
	if !stay {
		return s.run(flag.Args())
	}
	fmt.Printf("export BEHEST_HOME=%s\nmail %s\ncalendar %s\njournal %s/journal\n", s.home(), s.mail, s.caldav+calendarPath, s.front)
	fmt.Fprintln(os.Stderr, "Ready. Ctrl-C ends it all.")
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	<-ctx.Done()
	return nil
}

func (s *stage) home() string { return filepath.Join(s.dir, "home") }

// run issues the task, puts its one request to the person, and shows what is left of the grant.
func (s *stage) run(args []string) error {
	var run struct {
		Run, State string
		Requests   []struct{ ID string }
	}
	if err := s.ask(&run, append([]string{"run", "task.yaml", "--no-wait"}, args...)...); err != nil {
		return err
	}
	for run.State == "waiting" && len(run.Requests) > 0 {
		s.show("show", run.Run, "--full")
		fmt.Print("\nApprove it? [y/N] ")
		yes, err := s.agreed()
		if err != nil {
			return err
		}
		verdict := "deny"
		if yes {
			verdict = "approve"
		}
		s.show(verdict, run.Requests[0].ID)
		run.Requests = nil
		if err := s.ask(&run, "resume", run.Run, "--no-wait"); err != nil {
			return err
		}
	}
	s.awaitProvider(run.Run)
	s.show("receipt", run.Run)
	fmt.Printf("\nWhat reached the calendar, the airline and the card:\n%s\nThe run is %s.\n", s.journal, run.State)
	return nil
}

// awaitProvider waits for the run's tokens to be revoked, which goes on after the run has ended.
func (s *stage) awaitProvider(run string) {
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		var receipt struct {
			Retry string `json:"retry_at"`
		}
		err := s.ask(&receipt, "receipt", run)
		if err != nil || receipt.Retry == "" {
			return
		}
	}
}

var answers = bufio.NewScanner(os.Stdin)

func (s *stage) agreed() (bool, error) {
	answer := make(chan bool, 1)
	go func() { answer <- answers.Scan() && (answers.Text() == "y" || answers.Text() == "yes") }()
	select {
	case yes := <-answer:
		return yes, nil
	case <-s.ctx.Done():
		return false, errors.New("interrupted")
	}
}
