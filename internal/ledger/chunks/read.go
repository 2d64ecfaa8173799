package chunks

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"behest/internal/store"
)

// ErrDamaged marks a string whose chunks are missing, altered, or not of the size that its reference states.
var ErrDamaged = errors.New("stored data is damaged")

// namesPerQuery is how many chunks one query reads. It is fixed, so that there is one statement to prepare.
const namesPerQuery = 32

// CopyMemory is the most bytes of a string that [Store.Copy] holds at a time.
const CopyMemory = namesPerQuery * maxChunk

var selectChunks = func() string {
	places := make([]string, namesPerQuery)
	for i := range places {
		places[i] = "$" + strconv.Itoa(i+2)
	}
	return `SELECT name, data FROM chunks WHERE tree = $1 AND name IN (` + strings.Join(places, ", ") + `)`
}()

// Get gives exactly the bytes that were stored, or an error. In a transaction, q should be its local scope.
func (s *Store) Get(q store.Querier, ref Ref) ([]byte, error) {
	data := bytes.NewBuffer(make([]byte, 0, ref.size))
	if err := s.Copy(data, q, ref); err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}

// Copy is [Store.Get] in little memory. No query is open while w is written to. After an error, w may have had a part.
func (s *Store) Copy(w io.Writer, q store.Querier, ref Ref) error {
	r := reader{store: s, q: q, w: w, left: ref.size}
	if err := r.read(ref.root[:], ref.depth); err != nil {
		return err
	}
	if r.left > 0 {
		return fmt.Errorf("%w: it is shorter than its stated %d bytes", ErrDamaged, ref.size)
	}
	return nil
}

// reader walks the chunks of one string.
type reader struct {
	store *Store
	q     store.Querier
	w     io.Writer
	// left is how many bytes are still to come.
	left    int
	scratch []byte
}

// read writes out what lies under a list of names, which are depth levels above the string's own chunks.
func (r *reader) read(list []byte, depth uint8) error {
	if len(list)%nameSize != 0 {
		return fmt.Errorf("%w: a list of chunks is cut short", ErrDamaged)
	}
	for batch := range slices.Chunk(list, namesPerQuery*nameSize) {
		if depth == 0 {
			if err := r.each(batch, r.write); err != nil {
				return err
			}
			continue
		}
		var below []byte
		err := r.each(batch, func(chunk []byte) error {
			below = append(below, chunk...)
			return nil
		})
		if err != nil {
			return err
		}
		if err := r.read(below, depth-1); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) write(chunk []byte) error {
	if len(chunk) > r.left {
		return fmt.Errorf("%w: it is longer than its stated size", ErrDamaged)
	}
	r.left -= len(chunk)
	_, err := r.w.Write(chunk)
	return err
}

// each gives use the content of each chunk of a batch in turn, which is valid only until use returns.
func (r *reader) each(batch []byte, use func(chunk []byte) error) error {
	rows, err := r.fetch(batch)
	if err != nil {
		return err
	}
	for n := range slices.Chunk(batch, nameSize) {
		sealed, found := rows[string(n)]
		if !found {
			return fmt.Errorf("%w: chunk %x is missing", ErrDamaged, n)
		}
		packed, err := r.store.box.Open(string(n), sealed)
		if err != nil {
			return fmt.Errorf("%w: chunk %x was altered", ErrDamaged, n)
		}
		r.scratch, err = unpack(r.scratch[:0], packed)
		if err != nil {
			return fmt.Errorf("%w: chunk %x: %w", ErrDamaged, n, err)
		}
		if err := use(r.scratch); err != nil {
			return err
		}
	}
	return nil
}

// fetch reads the rows of at most namesPerQuery names.
func (r *reader) fetch(batch []byte) (map[string][]byte, error) {
	args := append(make([]any, 0, 1+namesPerQuery), r.store.tree)
	for n := range slices.Chunk(batch, nameSize) {
		args = append(args, n)
	}
	for len(args) <= namesPerQuery {
		args = append(args, args[1])
	}
	rows := map[string][]byte{}
	var n, sealed []byte
	err := store.Each(r.q, selectChunks, args, []any{&n, &sealed}, func() error {
		rows[string(n)] = sealed
		sealed = nil
		return nil
	})
	return rows, err
}
