package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
)

func (a *app) kept() *cobra.Command {
	c := command("kept", "List the copies and HOME folders that are kept between runs", func([]string) error {
		kept, err := a.api.Kept()
		if err != nil {
			return err
		}
		a.present(kept, func() { a.printKept(kept) })
		return nil
	})
	c.AddCommand(command("remove ID", "Remove one, with its HOME and its private folders", func(args []string) error {
		if err := a.api.RemoveKept(args[0]); err != nil {
			return err
		}
		a.presentf(map[string]string{"removed": args[0]}, "Removed %s.", args[0])
		return nil
	}))
	return c
}

func (a *app) printKept(list []report.Kept) {
	if len(list) == 0 {
		linef(a.out, "Nothing is kept.")
		return
	}
	rows := [][]string{{"ID", "PERSON", "FOLDERS", "TASK", "HOME", "USED"}}
	for _, kept := range list {
		home := "fresh"
		if kept.Home {
			home = "kept"
		}
		used := localTime(kept.UsedAt)
		if kept.UsedBy != "" {
			used = fmt.Sprint("now, by ", kept.UsedBy)
		}
		rows = append(rows, []string{kept.ID, kept.Person, strings.Join(kept.Folders, ", "), shortPaths(kept.Task), home, used})
	}
	table(a.out, rows)
}
