package limit

import (
	"behest/internal/ledger"
	"behest/internal/store"
)

// A tunnel outlasts its call's outcome, so no entry says that it is open. It has a row among
// the holds for as long as it is, by which a receipt that is made on any node knows of it.

func tunnelsOf(tx *ledger.Tx) string { return holdTunnel + " " + tx.Tree.ID }

// NoteTunnel records that an effect's tunnel is open.
func NoteTunnel(tx *ledger.Tx, effect string) {
	tx.Local().Exec(`INSERT INTO holds VALUES ($1, $2, $3, $4)`, tunnelsOf(tx), effect, holdTunnel, endOfTime)
}

// ForgetTunnel records that it has closed.
func ForgetTunnel(tx *ledger.Tx, effect string) {
	tx.Local().Exec(`DELETE FROM holds WHERE effect = $1 AND kind = $2`, effect, holdTunnel)
}

// Tunnels lists the effects of a tree's open tunnels.
func Tunnels(tx *ledger.Tx) ([]string, error) {
	return store.Strings(tx.Local(), `SELECT effect FROM holds WHERE name = $1 ORDER BY effect`, tunnelsOf(tx))
}
