package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
)

func (a *app) cancel() *cobra.Command {
	var request wire.EndRequest
	c := command("cancel RUN", "End a run early; its held calls are dropped, and its steps compensated", func(args []string) error {
		run, err := a.api.Cancel(args[0], request)
		if err != nil {
			return err
		}
		a.present(run, func() { a.printCancelled(run, request.Force) })
		if run.Live() {
			return exitWaiting
		}
		return nil
	})
	c.Flags().BoolVar(&request.Force, "force", false, "end it at once, and run no compensation")
	c.Flags().StringVar(&request.Note, "note", "", "why, for the record")
	return c
}

func (a *app) printCancelled(run report.Run, forced bool) {
	if run.Workflow {
		a.printCompensations(run.Run)
	}
	if !run.Live() {
		a.printEnded(run)
		if forced {
			linef(a.out, "--force runs no compensation: what its steps did stays done.")
		}
		return
	}
	for _, request := range run.Requests {
		a.printRequestWithCommand(a.out, request)
	}
	linef(a.out, "%s begins nothing new, and is still %s. `behest resume %[1]s` follows it; --force ends it without its compensations.",
		run.Run, run.State)
}

// printCompensations shows what has been undone. The cancellation stands even if the log cannot be read.
func (a *app) printCompensations(run string) {
	progress := newProgress()
	_ = a.eachLine(run, false, func(line report.Line) {
		text := progress.next(line)
		if compensates(line) {
			fmt.Fprint(a.errs, text)
		}
	})
}
