package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
)

func (a *app) cancel() *cobra.Command {
	var ending wire.EndRequest
	c := command("cancel RUN", "End a run early; its held calls are dropped, and its steps compensated", func(args []string) error {
		run, err := ask[report.Run](a, at("POST /runs/%s/cancel", args[0]), ending)
		if err != nil {
			return err
		}
		a.present(run, func() {
			if a.printCompensations(run); !run.Live() {
				if a.ended(run); ending.Force {
					linef(a.out, "--force runs no compensation: what its steps did stays done.")
				}
				return
			}
			for _, request := range run.Requests {
				printRequest(a.out, request, true)
			}
			linef(a.out, "%s begins nothing new, and is still %s. `behest resume %[1]s` follows it; --force ends it without its compensations.", run.Run, run.State)
		})
		if run.Live() {
			return exitWaiting
		}
		return nil
	})
	c.Flags().BoolVar(&ending.Force, "force", false, "end it at once, and run no compensation")
	c.Flags().StringVar(&ending.Note, "note", "", "why, for the record")
	return c
}

// printCompensations shows what has been undone. The cancellation stands even if the log cannot be read.
func (a *app) printCompensations(run report.Run) {
	for p, after := newProgress(), int64(0); run.Workflow; {
		lines, _ := ask[[]report.Line](a, at("GET /runs/%s/log", run.Run)+fmt.Sprint("?payloads=false&after=", after), nil)
		if len(lines) == 0 {
			return
		}
		for _, line := range lines {
			if text := p.words(line); compensates(line) {
				fmt.Fprint(a.errs, text)
			}
			after = line.Seq
		}
	}
}
