package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
)

const nameUsage = "its `NAME` (default: the task file's)"

func (a *app) key() *cobra.Command {
	return family(wire.Key, "Let a backend start runs of one task",
		a.addKey(), a.listKeysOrSchedules(wire.Key), a.removeKeyOrSchedule(wire.Key))
}

func (a *app) schedule() *cobra.Command {
	return family(wire.Schedule, "Issue a task on a timetable",
		a.addSchedule(), a.listKeysOrSchedules(wire.Schedule), a.removeKeyOrSchedule(wire.Schedule))
}

const keyInstructions = `
The token is shown only now. It issues the task as it is at this moment; --input values given here are fixed.
With the token in $TOKEN, and the task's other inputs in "input":

  curl %s -H "Authorization: Bearer $TOKEN" -H 'Content-Type: application/json' \
    -d '{"input": {}, "key": "an id of your own"}'
`

func (a *app) addKey() *cobra.Command {
	var name string
	c := taskCommand("add", "Make a key with which a backend issues this one task in your name", func(task wire.Task) error {
		key, err := a.api.AddKeyOrSchedule(wire.Key, wire.KeyOrScheduleRequest{Task: task, Name: name})
		if err != nil {
			return err
		}
		a.present(key, func() {
			table(a.out, [][]string{{"key", key.Name}, {"url", key.URL}, {"token", key.Token}})
			fmt.Fprintf(a.out, keyInstructions, key.URL)
		})
		return nil
	})
	c.Flags().StringVar(&name, "name", "", nameUsage)
	return c
}

func (a *app) addSchedule() *cobra.Command {
	var name, cron, every, zone string
	c := taskCommand("add", "Issue a task on a timetable, in your name", func(task wire.Task) error {
		timetable, err := parseTimetable(cron, every, zone)
		if err != nil {
			return err
		}
		added, err := a.api.AddKeyOrSchedule(wire.Schedule, wire.KeyOrScheduleRequest{Task: task, Name: name, Cron: timetable})
		if err != nil {
			return err
		}
		a.presentf(added, "The schedule %s first issues the task, as it is now, at %s.", added.Name, localTime(added.Next))
		return nil
	})
	c.Flags().StringVar(&name, "name", "", nameUsage)
	c.Flags().StringVar(&cron, "cron", "", "five `FIELDS` of cron (minute, hour, day, month, weekday), or a name such as @daily")
	c.Flags().StringVar(&every, "every", "", "a `DURATION` between runs, in place of --cron")
	c.Flags().StringVar(&zone, "timezone", "", "the `ZONE` of --cron, such as Europe/Berlin (default UTC)")
	return c
}

// parseTimetable puts a schedule's flags into the one text that the API takes.
func parseTimetable(cron, every, zone string) (string, error) {
	if (cron == "") == (every == "") {
		return "", usage(`give one of --cron "0 9 * * MON-FRI" and --every 1h`)
	}
	if every != "" {
		d, err := value.ParseDuration(every)
		if err != nil || d < time.Second {
			return "", usage("--every takes a duration of a second or more, such as 10m, 2h or 7d")
		}
		cron = "@every " + d.String()
	}
	if zone != "" {
		cron = "CRON_TZ=" + zone + " " + cron
	}
	return cron, nil
}

// formatTimetable gives a timetable back much as its flags gave it.
func formatTimetable(cron string) string {
	if zoned, ok := strings.CutPrefix(cron, "CRON_TZ="); ok {
		zone, rest, _ := strings.Cut(strings.Join(strings.Fields(zoned), " "), " ")
		return formatTimetable(rest) + " in " + zone
	}
	if d, err := time.ParseDuration(strings.TrimPrefix(cron, "@every ")); err == nil {
		return "every " + value.FormatDuration(d)
	}
	return cron
}

func (a *app) listKeysOrSchedules(kind string) *cobra.Command {
	return command("list", "List your "+kind+"s, or as an owner all", func([]string) error {
		all, err := a.api.KeysOrSchedules(kind)
		if err != nil {
			return err
		}
		a.present(all, func() { a.printKeysOrSchedules(kind, all) })
		return nil
	})
}

func (a *app) printKeysOrSchedules(kind string, all []wire.KeyOrSchedule) {
	if len(all) == 0 {
		linef(a.out, "You have no %s; `behest %[1]s add TASK` makes one.", kind)
		return
	}
	rows := [][]string{{"NAME", "OWNER", "TASK"}}
	if kind == wire.Schedule {
		rows[0] = append(rows[0], "TIMETABLE", "NEXT", "LAST")
	}
	for _, s := range all {
		last := cmp.Or(s.LastError, s.LastRun)
		rows = append(rows, []string{s.Name, s.Owner, shortPaths(s.File), formatTimetable(s.Cron), localTime(s.Next), last})
	}
	table(a.out, rows)
	for _, s := range all {
		if s.Problem != "" {
			linef(a.out, "The %s %s issues nothing, since %s.", kind, s.Name, s.Problem)
		}
	}
}

func (a *app) removeKeyOrSchedule(kind string) *cobra.Command {
	return command("remove NAME", "End a "+kind+"; the runs that it has issued go on", func(args []string) error {
		removed, err := a.api.RemoveKeyOrSchedule(kind, args[0])
		if err != nil {
			return err
		}
		a.presentf(removed, "Removed the %s %s.", kind, removed.Name)
		return nil
	})
}
