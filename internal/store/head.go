package store

// Head is what each transaction on a tree needs of the tree's row.
type Head struct {
	Seq, Alarm int64
	Hash       string
	Unheard    bool
	// Key is encrypted, and nil once the tree is erased.
	Key []byte
}

const headColumns = `head, alarm, hash, unheard, key`

func (h *Head) fields() []any { return []any{&h.Seq, &h.Alarm, &h.Hash, &h.Unheard, &h.Key} }

// HeadOf reads a tree's row. On PostgreSQL the tree's own transaction was given it with the lock.
func HeadOf(q Querier, tree string) (h Head, found bool, err error) {
	if v, ok := q.(View); ok {
		if t, ok := v.tx.on.(*turn); ok && t.tree == tree && !t.foreign {
			if kept, known := t.heads[tree]; known && kept == nil {
				return h, false, nil
			} else if known {
				return *kept, true, nil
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
	}
}

// Edition is the last hash of the home's tree, which cannot change until a transaction on another tree ends.
// It is empty on SQLite, whose one process knows of every change.
func (tx *Tx) Edition() string {
	if t, ok := tx.on.(*turn); ok {
		return t.generation
	}
	return ""
}
