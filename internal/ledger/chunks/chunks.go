// Package chunks stores byte strings for one tree, so that what they have in common is stored once.
// Start at [Store.Put] and [Store.Get].
//
// A string is cut where its content says, so an edit changes only the chunks around it. The list of their names
// is cut and stored in the same way, and so on until one name is left, which with the size is the [Ref].
// The cuts, the names and the encryption all derive from the tree's key: nothing is shared or comparable
// between trees, and without the key a row says nothing but its length.
package chunks

import (
	"crypto/hmac"
	"crypto/sha256"
	"hash"

	"behest/internal/secret/keys"
	"behest/internal/store"
)

// Store is one tree's chunks. It is safe for concurrent use.
type Store struct {
	tree  string
	cuts  keys.Key
	names keys.Key
	box   keys.Box
	known known
}

// New opens the chunks of a tree, given the tree's key. It reads nothing. The store remembers the chunks that it has
// lately seen committed, so drop it when the tree is erased or the database may have lost a commit.
func New(tree string, key keys.Key) *Store {
	return &Store{tree: tree, cuts: key.For("chunk cuts"), names: key.For("chunk names"), box: key.For("chunks").Box()}
}

// Memory estimates the bytes that the store holds, which are at most about 330 KB.
func (s *Store) Memory() int { return 1024 + s.known.count()*bytesPerKnownName }

// Tx is a transaction on the store's tree, such as a ledger's.
type Tx interface {
	Local() store.Scoped
	// After runs f once the transaction is on disk, and never otherwise.
	After(f func())
}

// Put stores data if the transaction commits. It makes no query, and keeps no hold on data.
func (s *Store) Put(tx Tx, data []byte) Ref { return s.Prepare(data).Write(tx) }

// Prepared is a string that has been cut, compressed and encrypted, and is yet to be written.
type Prepared struct {
	store *Store
	ref   Ref
	// rows are the chunks that are not known to be stored.
	rows []row
}

type row struct {
	name   name
	sealed []byte
}

// Prepare does the costly part of [Store.Put], and needs no transaction.
func (s *Store) Prepare(data []byte) *Prepared {
	b := builder{store: s, mac: hmac.New(sha256.New, s.names[:]), added: map[name]bool{}}
	ref := Ref{size: len(data)}
	list := b.addAll(data, newCutter(s.cuts, len(data)).next)
	for len(list) > nameSize {
		list = b.addAll(list, nextList)
		ref.depth++
	}
	ref.root = name(list)
	return &Prepared{store: s, ref: ref, rows: b.rows}
}

// Write stores the string if the transaction commits. It may be called again in another transaction.
func (p *Prepared) Write(tx Tx) Ref {
	s := p.store
	names := make([]name, len(p.rows))
	for i, r := range p.rows {
		tx.Local().Exec(`INSERT INTO chunks (tree, name, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, s.tree, r.name[:], r.sealed)
		names[i] = r.name
	}
	tx.After(func() { s.known.add(names) })
	return p.ref
}

// builder gathers the new chunks of one string.
type builder struct {
	store   *Store
	mac     hash.Hash
	added   map[name]bool
	rows    []row
	scratch []byte
}

// addAll cuts data at the lengths that next gives, and returns the names of its chunks, end to end. No data is one empty chunk.
func (b *builder) addAll(data []byte, next func([]byte) int) []byte {
	var list []byte
	for {
		length := next(data)
		n := b.add(data[:length])
		list = append(list, n[:]...)
		data = data[length:]
		if len(data) == 0 {
			return list
		}
	}
}

func (b *builder) add(chunk []byte) name {
	b.mac.Reset()
	b.mac.Write(chunk)
	b.scratch = b.mac.Sum(b.scratch[:0])
	n := name(b.scratch)
	if b.added[n] || b.store.known.has(n) {
		return n
	}
	b.added[n] = true
	b.scratch = pack(b.scratch[:0], chunk)
	b.rows = append(b.rows, row{name: n, sealed: b.store.box.Seal(string(n[:]), b.scratch)})
	return n
}
