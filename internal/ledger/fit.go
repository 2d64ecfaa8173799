package ledger

import (
	"behest/internal/record/entry"
	"behest/internal/secret/keys"
)

// Fits reports whether the keys open a database, given the encrypted key of the home's tree there.
// Unlike [Open] it needs no store, and so changes none.
func Fits(derived keys.Ledger, homeKey []byte) bool {
	v := &View{wrap: derived.Trees.Box()}
	_, err := v.unwrap(entry.HomeTree, homeKey)
	return err == nil
}
