package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
)

func (a *app) permit() *cobra.Command {
	list := command("list", "List the permits that later runs of a project gain", func([]string) error {
		all, err := a.api.ProjectPermits()
		if err != nil {
			return err
		}
		a.present(all, func() { a.printProjectPermits(all) })
		return nil
	})
	remove := command("remove ID", "Keep a permit from later runs", func(args []string) error {
		removed, err := a.api.RemoveProjectPermit(args[0])
		if err != nil {
			return err
		}
		a.presentf(removed, "Removed %s. A run that is under way keeps it, until `behest revoke RUN --permit NAME`.", removed.ID)
		return nil
	})
	return family("permit", "Manage the permits that you allowed always for a project", list, remove)
}

func (a *app) printProjectPermits(all []wire.ProjectPermit) {
	if len(all) == 0 {
		linef(a.out, "No permit is kept for a project. `behest approve ID --project` keeps one.")
	}
	var headings []string
	rows := map[string][][]string{}
	for _, kept := range all {
		heading := "Not believed"
		what := kept.Problem
		if kept.Permit != nil {
			heading = fmt.Sprintf("%s, by %s", projectInWords(kept.Project), kept.Person)
			what = permitInWords(*kept.Permit)
		}
		if rows[heading] == nil {
			headings = append(headings, heading)
		}
		rows[heading] = append(rows[heading], []string{"", kept.ID, localTime(kept.AddedAt), what})
	}
	for _, heading := range headings {
		linef(a.out, "%s", heading)
		table(a.out, rows[heading])
	}
}

func projectInWords(p wire.Project) string { return p.Task + " in " + strings.Join(p.Folders, " and ") }

// permitInWords puts a permit on one line.
func permitInWords(p report.Permit) string {
	return join(": ", strings.Join(p.Ops, ", "), strings.Join(append(limits(p), argumentLimits(p)...), "; "))
}

// sayKeptPermits tells the person what a new run has beside its task's own permits.
func (a *app) sayKeptPermits(permits []report.Permit) {
	const mostShown = 8
	kept := keptPermits(permits)
	if kept == nil {
		return
	}
	linef(a.errs, "Always allowed for this project (`behest permit list`):")
	for _, p := range kept[:min(len(kept), mostShown)] {
		linef(a.errs, "  %s", clip(p.Op+": "+strings.Join(argumentLimits(p), "; "), lineWidth))
	}
	if len(kept) > mostShown {
		linef(a.errs, "  and %d more", len(kept)-mostShown)
	}
}

func keptPermits(permits []report.Permit) []report.Permit {
	var kept []report.Permit
	for _, p := range permits {
		if p.Kept != "" {
			kept = append(kept, p)
		}
	}
	return kept
}
