package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/cli/styled"
	"behest/internal/door/api/client"
	"behest/internal/door/api/wire"
)

// pathsCommand is a command that takes a run and any number of paths.
func pathsCommand(name, short string, do func(run string, paths wire.Paths) error) *cobra.Command {
	return &cobra.Command{
		Use:   name + " RUN [PATH…]",
		Short: short,
		Args: func(c *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("%s needs RUN", c.CommandPath())
			}
			for _, arg := range args {
				// An unset shell variable would otherwise stand for the whole folder.
				if arg == "" {
					return errors.New("an argument is empty")
				}
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			return do(args[0], wire.Paths{Paths: args[1:], Dir: workingFolder()})
		},
	}
}

// workingFolder has no link in it. It is empty if the folder is gone.
func workingFolder() string {
	dir, err := os.Getwd()
	if err != nil {
		return ""
	}
	target, _ := filepath.EvalSymlinks(dir)
	return target
}

func (a *app) diff() *cobra.Command {
	var stat bool
	c := pathsCommand("diff", "Show what a run has changed in its folders, applied or not", func(run string, paths wire.Paths) error {
		var all report.Changes
		for page := (client.ChangePage{Diffs: !stat}); ; page.Offset = all.Next {
			listed, err := a.api.Changes(run, paths, page)
			if err != nil {
				return err
			}
			if a.json {
				listed.Changes = append(all.Changes, listed.Changes...)
			} else if err := a.printChanges(listed.Changes, stat); err != nil {
				return err
			}
			all = listed
			if all.Next == 0 {
				break
			}
		}
		a.present(all, func() { printChangeCounts(a.errs, all) })
		return nil
	})
	a.defaultToLatestRun(c)
	c.Flags().BoolVar(&stat, "stat", false, "list the paths, without their diffs")
	return c
}

// defaultToLatestRun lets a [pathsCommand] with no arguments be about the latest run that had a copy of the working folder.
func (a *app) defaultToLatestRun(c *cobra.Command) {
	check := c.Args
	run := c.RunE
	c.Use = c.Name() + " [RUN [PATH…]]"
	explain(c, "With no RUN, it is about the latest run that had a copy of the working folder.")
	c.Args = func(c *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return check(c, args)
	}
	c.RunE = func(c *cobra.Command, args []string) error {
		if len(args) > 0 {
			return run(c, args)
		}
		latest, err := a.latestRunHere()
		if err != nil {
			return err
		}
		return run(c, []string{latest})
	}
}

func (a *app) latestRunHere() (string, error) {
	all, err := a.api.Kept()
	if err != nil {
		return "", err
	}
	holdsHere := func(folder string) bool { return strings.HasPrefix(workingFolder()+"/", folder+"/") }
	for _, kept := range all {
		if slices.ContainsFunc(kept.Folders, holdsHere) {
			return kept.LastRun, nil
		}
	}
	return "", usage("no recent run had a copy of this folder; give RUN, as `behest runs` lists it")
}

func (a *app) printChanges(changes []report.FileChange, stat bool) error {
	if stat {
		table(a.out, changeRows(changes))
		return nil
	}
	for _, change := range changes {
		heading := join(" ", change.State, change.Kind, shownPath(change), prefixed("- ", whyOf(change)))
		lines := append([]styled.Line{{Text: heading, Lead: "=== ", Style: styled.Strong}}, styled.Diff(change.Diff)...)
		if err := styled.Print(a.raw, lines); err != nil {
			return err
		}
	}
	return nil
}

func changeRows(changes []report.FileChange) [][]string {
	var rows [][]string
	for _, change := range changes {
		rows = append(rows, []string{change.State, change.Kind, shownPath(change), whyOf(change)})
	}
	return rows
}

func whyOf(change report.FileChange) string { return join("; ", change.Summary, change.Why) }

// shownPath is a change's whole path, or the part of that below the working folder.
func shownPath(change report.FileChange) string {
	path := strings.TrimSuffix(change.Folder, "/") + "/" + change.Path
	if dir := workingFolder(); dir != "" && dir != "/" {
		return strings.TrimPrefix(path, dir+"/")
	}
	return path
}

// printChangeCounts says in a line or two what a run has changed, and what waits.
func printChangeCounts(to io.Writer, listed report.Changes) {
	counts := listed.Counts
	applied := appliedWords(counts)
	if applied == "" && counts.Waiting+counts.Declined+counts.Undone == 0 {
		linef(to, "%s has changed nothing.", listed.Run)
		return
	}
	others := join(", ", counted(counts.Waiting, "waiting"), counted(counts.Declined, "declined"), counted(counts.Undone, "undone"))
	linef(to, "%s: %s.", listed.Run, join("; ", applied, others))
	if listed.Request != "" {
		linef(to, "`behest apply %s [PATH…]` takes what waits, and `behest deny %s` drops it.", listed.Run, listed.Request)
	}
}

func appliedWords(counts report.ChangeCounts) string {
	files := []string{counted(counts.Edited, "edited"), counted(counts.Added, "added"), counted(counts.Deleted, "deleted")}
	return join(", ", append(files, counts.Git...)...)
}

// counted is empty for none.
func counted(n int, word string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n, " ", word)
}

func (a *app) apply() *cobra.Command {
	c := pathsCommand("apply", "Apply a run's changes that wait to the real folder", func(run string, paths wire.Paths) error {
		changed, err := a.api.Apply(run, paths)
		if err != nil {
			return err
		}
		return a.presentChanged(changed, "Applied", "Nothing of "+changed.Run+" waits.")
	})
	explain(c, "Where you changed a file too, the run's version replaces yours, and `behest undo` brings yours back.",
		"A change that was denied is applied only by its path.")
	return c
}

func (a *app) undo() *cobra.Command {
	c := pathsCommand("undo", "Put back what a run's applied changes replaced", func(run string, paths wire.Paths) error {
		changed, err := a.api.Undo(run, paths)
		if err != nil {
			return err
		}
		return a.presentChanged(changed, "Undid", changed.Run+" has no applied change.")
	})
	explain(c, "It does nothing if one of the paths has been changed since. Name the others to undo only those.")
	return c
}

func (a *app) presentChanged(changed report.Changed, verb, nothing string) error {
	a.present(changed, func() {
		if changed.TotalDone+changed.TotalLeft == 0 {
			linef(a.out, "%s", nothing)
		}
		printChanged(a.out, changed, verb)
	})
	if changed.TotalLeft > 0 {
		return exitFailed
	}
	return nil
}

// maxChangesNamed bounds the paths in a list that is not the point of its command.
const maxChangesNamed = 10

// printChanged says what came of a person's word on some changes.
func printChanged(to io.Writer, changed report.Changed, verb string) {
	if changed.Needs != "" {
		linef(to, "Nothing is applied yet: the changes also need %s.", changed.Needs)
		return
	}
	if changed.TotalDone > 0 {
		linef(to, "%s %s:", verb, plural(changed.TotalDone, "change"))
		printNamed(to, changed.Done, changed.TotalDone, func(c report.FileChange) string { return c.Summary })
	}
	if changed.TotalLeft > 0 {
		linef(to, "Left %s as it was:", plural(changed.TotalLeft, "path"))
		printNamed(to, changed.Left, changed.TotalLeft, whyOf)
	}
	if changed.Request != "" {
		linef(to, "What is still held waits in %s; `behest diff %s` shows it.", changed.Request, changed.Run)
	}
}

func printNamed(to io.Writer, changes []report.FileChange, total int, words func(report.FileChange) string) {
	changes = changes[:min(len(changes), maxChangesNamed)]
	var rows [][]string
	for _, change := range changes {
		rows = append(rows, []string{"", change.Kind, shownPath(change), words(change)})
	}
	table(to, rows)
	if total > len(changes) {
		linef(to, "  and %d more", total-len(changes))
	}
}
