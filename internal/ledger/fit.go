package ledger

import (
	"behest/internal/record/entry"
	"behest/internal/secret/keys"
)

// Fits reports whether master opens a database, given the encrypted key of the home's tree there.
// Unlike [Open] it needs no store, and so changes none.
func Fits(master keys.Key, homeKey []byte) bool {
	v := &View{wrap: master.For("trees").Box()}
	_, err := v.unwrap(entry.HomeTree, homeKey)
	return err == nil
}
