package ledger

import (
	"math/rand/v2"
	"testing"

	"golang.org/x/mod/sumdb/tlog"
)

func TestTheFrontierAgreesWithTlog(t *testing.T) {
	var stored []tlog.Hash
	read := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	random, record := rand.NewChaCha8([32]byte{1}), make([]byte, 16)
	for f := (frontier{}); f.Size <= 1100; f.add(tlog.RecordHash(record)) {
		if want, err := tlog.TreeHash(f.Size, read); err != nil || f.root() != want {
			t.Fatalf("at size %d the root is %s, want %s (%v)", f.Size, f.root(), want, err)
		}
		_, _ = random.Read(record)
		more, err := tlog.StoredHashes(f.Size, record, read)
		if err != nil {
			t.Fatal(err)
		}
		stored = append(stored, more...)
	}
}
