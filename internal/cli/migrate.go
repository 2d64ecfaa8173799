package cli

import (
	"context"

	"behest/internal/server/migrate"

	"github.com/spf13/cobra"
)

func (a *app) migrate() *cobra.Command {
	return command("migrate URL", "Move a stopped home from SQLite to an empty PostgreSQL database", func(args []string) error {
		moved, err := migrate.ToPostgres(context.Background(), a.home, args[0])
		if err != nil {
			return err
		}
		a.present(moved, func() {
			linef(a.out, "Moved to %s, where all %d entries of the ledger verify.", moved.Database, moved.Ledger.Entries)
			linef(a.out, "%s is no longer used, and no erasure reaches it; delete it once you have a backup.", moved.Kept)
		})
		return nil
	})
}
