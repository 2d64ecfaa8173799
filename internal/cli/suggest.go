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
	c := &cobra.Command{Use: "suggest RUN...", Short: "Print the narrowest task that allows what some runs did"}
	c.RunE = func(_ *cobra.Command, runs []string) error {
		if len(runs) == 0 {
			return usage("behest suggest needs a RUN; `behest runs` lists them")
		}
		dir, _ := os.Getwd()
		dir, _ = filepath.EvalSymlinks(dir)
		suggestion, err := a.api.Suggest(wire.SuggestRequest{Runs: runs, Dir: dir})
		if err != nil {
			return err
		}
		if a.json {
			a.printJSON(suggestion)
			return nil
		}
		return a.printSuggestion(suggestion)
	}
	explain(c, "It allows what was allowed or approved, and nothing that was denied. A workflow keeps its steps.")
	return c
}

func (a *app) printSuggestion(s suggest.Suggestion) error {
	// The steps are as their author wrote them, and an escape would change a tab in a script.
	if _, err := io.WriteString(a.verbatim(), s.Task); err != nil {
		return err
	}
	for _, note := range s.Notes {
		linef(a.errs, "warning: %s", shortPaths(note))
	}
	linef(a.errs, "Checked by replay against %s made and %d refused. Save it beside %s, where its paths start.",
		plural(s.Allowed, "call"), s.Refused, shortPaths(s.File))
	return nil
}
