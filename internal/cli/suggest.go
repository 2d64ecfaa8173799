package cli

import (
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"behest/internal/door/api/wire"
	"behest/internal/learn/suggest"
)

func (a *app) suggest() *cobra.Command {
	c := &cobra.Command{Use: "suggest RUN...", Short: "Print the narrowest task that allows what some runs did", RunE: func(_ *cobra.Command, runs []string) error {
		if len(runs) == 0 {
			return usage("behest suggest needs a RUN; `behest runs` lists them")
		}
		dir, _ := os.Getwd()
		dir, _ = filepath.EvalSymlinks(dir)
		var failed error
		err := do(a, "POST /suggest", wire.SuggestRequest{Runs: runs, Dir: dir}, func(s suggest.Suggestion) {
			// The steps are as their author wrote them, and an escape would change a tab in a script.
			to := a.raw
			if isTerminal(os.Stdout) {
				to = a.out
			}
			_, failed = io.WriteString(to, s.Task)
			for _, note := range s.Notes {
				linef(a.errs, "warning: %s", nearby(note))
			}
			linef(a.errs, "Checked by replay against %s made and %d refused. Save it beside %s, where its paths start.", plural(s.Allowed, "call"), s.Refused, nearby(s.File))
		})
		if err != nil {
			return err
		}
		return failed
	}}
	c.Long = c.Short + ".\n\nIt allows what was allowed or approved, and nothing that was denied. A workflow keeps its steps."
	return c
}
