package store

// Head is what each transaction on a tree needs of the tree's row.
type Head struct {
	Seq  int64
	Hash string
	// Tag authenticates Seq and Hash.
	Tag string
	Marks
	Unheard bool
	// Key is encrypted, and nil once the tree is erased.
	Key []byte
}

// Marks are the columns by which trees are found. To write one is to write its index too.
type Marks struct {
	Due, Alarm, Requests int64
	Busy, Unsealed       bool
}

const headColumns = `head, hash, tag, due, alarm, requests, busy, unsealed, unheard, key`

func (h *Head) fields() []any {
	return []any{&h.Seq, &h.Hash, &h.Tag, &h.Due, &h.Alarm, &h.Requests, &h.Busy, &h.Unsealed, &h.Unheard, &h.Key}
}

// HeadOf reads a tree's row. The tree's own transaction was given it with the lock on
// PostgreSQL, and on SQLite may have it from the last one.
func HeadOf(q Querier, tree string) (h Head, found bool, err error) {
	if v, ok := q.(Scoped); ok {
		if t, ok := v.tx.on.(*turn); ok && t.tree == tree && !t.foreign {
			if kept, known := t.heads[tree]; known && kept == nil {
				return h, false, nil
			} else if known {
				return *kept, true, nil
			}
		} else if l, ok := v.tx.on.(*liteSession); ok && l.tree == tree {
			if h, found = l.heads[tree]; found {
				return h, true, nil
			}
		}
	}
	found, err = One(q, `SELECT `+headColumns+` FROM trees WHERE id = $1`, []any{tree}, h.fields()...)
	return h, found, err
}

// KeepHead must be told of each change that local statements make to the head of the transaction's tree.
func (tx *Tx) KeepHead(h Head) {
	if t, ok := tx.on.(*turn); ok {
		t.heads[t.tree] = &h
	} else if l := tx.on.(*liteSession); l.tree != "" {
		l.heads[l.tree] = h
	}
}

// Generation is the last hash of the home's tree, which cannot change until a transaction on another tree ends.
// It is empty on SQLite, whose one process knows of every change.
func (tx *Tx) Generation() string {
	if t, ok := tx.on.(*turn); ok {
		return t.generation
	}
	return ""
}
