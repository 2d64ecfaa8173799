package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"behest/internal/door/api/wire"
)

func (a *app) version() *cobra.Command {
	return command("version", "Print this program's version", func([]string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		a.present(map[string]string{"version": wire.Version(), "go": runtime.Version(), "platform": platform}, func() {
			linef(a.out, "behest %s, built with %s for %s", wire.Version(), runtime.Version(), platform)
		})
		return nil
	})
}
