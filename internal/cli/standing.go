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

func (a *app) key() *cobra.Command {
	var terms wire.KeyOrScheduleRequest
	add := taskCommand("add", "Make a key with which a backend issues this one task in your name", func(task wire.Task) error {
		terms.Task = task
		return do(a, "POST /keys", terms, func(key wire.AddedKeyOrSchedule) {
			table(a.out, [][]string{{"key", key.Name}, {"url", key.URL}, {"token", key.Token}})
			fmt.Fprintf(a.out, "\nThe token is shown only now. It issues the task as it is at this moment; --input values given here are fixed.\n"+
				"With the token in $TOKEN, and the task's other inputs in \"input\":\n\n"+
				"  curl %s -H \"Authorization: Bearer $TOKEN\" -H 'Content-Type: application/json' \\\n"+
				"    -d '{\"input\": {}, \"key\": \"an id of your own\"}'\n", key.URL)
		})
	})
	return a.standingFamily("key", "Let a backend start runs of one task", add, &terms)
}

func (a *app) schedule() *cobra.Command {
	var terms wire.KeyOrScheduleRequest
	var every, zone string
	add := taskCommand("add", "Issue a task on a timetable, in your name", func(task wire.Task) error {
		if terms.Task = task; (every == "") == (terms.Cron == "") {
			return usage(`give one of --cron "0 9 * * MON-FRI" and --every 1h`)
		} else if d, err := value.ParseDuration(every); every != "" && (err != nil || d < time.Second) {
			return usage("--every takes a duration of a second or more, such as 10m, 2h or 7d")
		} else if every != "" {
			terms.Cron = "@every " + d.String()
		}
		if zone != "" {
			terms.Cron = "CRON_TZ=" + zone + " " + terms.Cron
		}
		return do(a, "POST /schedules", terms, func(s wire.AddedKeyOrSchedule) {
			linef(a.out, "The schedule %s first issues the task, as it is now, at %s.", s.Name, when(s.Next))
		})
	})
	add.Flags().StringVar(&terms.Cron, "cron", "", "five `FIELDS` of cron (minute, hour, day, month, weekday), or a name such as @daily")
	add.Flags().StringVar(&every, "every", "", "a `DURATION` between runs, in place of --cron")
	add.Flags().StringVar(&zone, "timezone", "", "the `ZONE` of --cron, such as Europe/Berlin (default UTC)")
	return a.standingFamily("schedule", "Issue a task on a timetable", add, &terms)
}

// timetable gives a schedule back much as its flags gave it.
func timetable(cron string) string {
	if zoned, ok := strings.CutPrefix(cron, "CRON_TZ="); ok {
		zone, rest, _ := strings.Cut(strings.Join(strings.Fields(zoned), " "), " ")
		return timetable(rest) + " in " + zone
	} else if d, err := time.ParseDuration(strings.TrimPrefix(cron, "@every ")); err == nil {
		return "every " + value.FormatDuration(d)
	}
	return cron
}

func (a *app) standingFamily(kind, short string, add *cobra.Command, terms *wire.KeyOrScheduleRequest) *cobra.Command {
	add.Flags().StringVar(&terms.Name, "name", "", "its `NAME` (default: the task file's)")
	list := command("list", "List your "+kind+"s, or as an owner all", func([]string) error {
		return do(a, "GET /"+kind+"s", nil, func(all []wire.KeyOrSchedule) {
			if len(all) == 0 {
				linef(a.out, "You have no %s; `behest %[1]s add TASK` makes one.", kind)
				return
			}
			rows := [][]string{{"NAME", "OWNER", "TASK"}}
			if kind == "schedule" {
				rows[0] = append(rows[0], "TIMETABLE", "NEXT", "LAST")
			}
			for _, s := range all {
				rows = append(rows, []string{s.Name, s.Owner, nearby(s.File), timetable(s.Cron), when(s.Next), cmp.Or(s.LastError, s.LastRun)})
			}
			table(a.out, rows)
			for _, s := range all {
				if s.Problem != "" {
					linef(a.out, "The %s %s issues nothing, since %s.", kind, s.Name, s.Problem)
				}
			}
		})
	})
	remove := command("remove NAME", "End a "+kind+"; the runs that it has issued go on", func(args []string) error {
		return do(a, at("DELETE /"+kind+"s/%s", args[0]), nil, func(s wire.KeyOrSchedule) { linef(a.out, "Removed the %s %s.", kind, s.Name) })
	})
	return family(kind, short, add, list, remove)
}
