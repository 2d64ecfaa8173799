package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/cli/profile"
	"behest/internal/door/api/wire"
	"behest/internal/load/source"
)

// acceptOwnTask has the person accept a project's task, unless they have accepted it in this very form.
func (s *codingStart) acceptOwnTask(ctx context.Context, own source.File) error {
	server, err := s.api.Server()
	if err != nil {
		return err
	}
	acceptance := profile.AcceptanceOf(s.home, server.Token, own)
	state := "you have not accepted it"
	if acceptance.Earlier() {
		state = "it has changed since you accepted it"
	}
	given := acceptance.Given()
	if !given && !s.canAsk() {
		return usage("this project has its own task, %s, and %s. Run `behest %s` at a terminal to read it", own.Path, state, s.profile.Name)
	}
	checked, err := s.checkOwnTask(own)
	if err != nil {
		return err
	}
	if checked.Workflow {
		return usage("%s has steps, and an agent's task has none", own.Path)
	}
	if !s.plan.Shows(checked.Sandbox.Folders()) {
		return usage("%s does not give the agent its own program, %s; `behest %s --print-task` shows what to add under sandbox.read",
			own.Path, s.plan.Program, s.profile.Name)
	}
	if s.profile.Model != nil && !slices.ContainsFunc(checked.Permits, s.permitsModel) {
		return usage("%s permits no model of the %s API, which %s needs; add {op: %s.chat} to its permits, as `behest %s --print-task` has it",
			own.Path, s.profile.Model.API, s.profile.Title, s.models.Names[0], s.profile.Name)
	}
	if checked.Sandbox != nil {
		if err := s.plan.NoteShownSecrets(ctx, checked.Sandbox.Hide); err != nil {
			return err
		}
	}
	if given {
		s.printNotes()
		return nil
	}
	linef(s.errs, "This project has its own task, %s, and %s.", own.Path, state)
	s.printOwnTask(own, checked)
	s.printNotes()
	if !s.confirm("Start " + oneLine(s.profile.Title) + " under this task, now and until it changes?") {
		linef(s.errs, "Nothing was started.")
		return exitFailed
	}
	return acceptance.Give()
}

// permitsModel reports whether a permit is for a model that the agent can use.
func (s *codingStart) permitsModel(p report.Permit) bool {
	return slices.ContainsFunc(s.models.OfAPI, func(connector string) bool { return slices.Contains(p.Ops, connector+".chat") })
}

// canAsk reports whether a person would both see a question and be the one to answer it.
func (a *app) canAsk() bool { return isTerminal(a.stdin) && isTerminal(os.Stderr) }

// checkOwnTask first adds the profile's model, if the task is not valid without it.
func (s *codingStart) checkOwnTask(own source.File) (wire.CheckedTask, error) {
	checked, err := s.api.Check(taskOf(own))
	if err == nil || s.models.Missing == nil || !strings.Contains(string(own.Text), s.models.Missing.Name+".chat") {
		return checked, err
	}
	if err := s.addMissingModel(); err != nil {
		return wire.CheckedTask{}, err
	}
	return s.api.Check(taskOf(own))
}

// printOwnTask prints beside the question, since standard output is the agent's.
func (s *codingStart) printOwnTask(own source.File, checked wire.CheckedTask) {
	beside := *s.app
	beside.out = s.errs
	fmt.Fprintln(s.errs)
	linef(s.errs, "%s", checked.Purpose)
	beside.printGrant(checked.Permits, checked.Budget, false)
	beside.printSandbox(checked)
	if len(own.Others) > 0 {
		fmt.Fprintln(s.errs, "\nFiles that it takes in")
	}
	for _, path := range slices.Sorted(maps.Keys(own.Others)) {
		linef(s.errs, "  %s", path)
	}
	for _, w := range checked.Warnings {
		linef(s.errs, "%s:%d: warning: %s", w.File, w.Line, w.Message)
	}
}
