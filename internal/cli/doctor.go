package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/door/api/wire"
)

func (a *app) doctor() *cobra.Command {
	return command("doctor", "Try all that Behest depends on, and say how to mend it", func([]string) error {
		diagnosis, err := a.api.Doctor()
		if err != nil {
			return err
		}
		var rows [][]string
		for _, f := range diagnosis.Checks {
			for line := range strings.SplitSeq(f.Detail, "\n") {
				rows = append(rows, []string{f.State, f.Check, line})
			}
		}
		a.present(diagnosis, func() { table(a.out, rows) })
		return doctorExit(diagnosis.Checks)
	})
}

// doctorExit gives a bad operator's file the exit code of any bad file, whatever else failed.
func doctorExit(checks []wire.Finding) error {
	var code error
	for _, f := range checks {
		if f.State != wire.Failed {
			continue
		}
		if f.Check == wire.ConfigCheck {
			return exitUsage
		}
		code = exitFailed
	}
	return code
}
