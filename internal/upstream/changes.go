package upstream

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// The table operations holds two digests for each operation: of the definition that was first seen or last accepted,
// and of the version last put into the ledger. The row of a connector's own name holds the digest of its list.

// definitionDigest is the digest of what an upstream says of a tool, however it is laid out.
func definitionDigest(op *operation.Spec) string {
	definition, _ := value.Parse(op.Tool)
	fields := definition.(map[string]any)
	return value.Digest(value.Key([]any{fields["description"], fields["inputSchema"], fields["outputSchema"]}))
}

// recordVersions flags the upstream's operations that have changed since they were first seen or last
// accepted, and puts each new version, and each new list of them, into the ledger for replay.
func (r *Registry) recordVersions(ctx context.Context, set *Set, name string, ops []*operation.Spec) error {
	isMCP := set.Config.Connectors[name].MCP != nil
	return r.ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error {
		fresh := map[string]*operation.Spec{}
		versions := []string{}
		record := map[string]any{"versions": fresh}
		for _, op := range ops {
			isNew, err := recordVersion(tx, record, op, isMCP)
			if err != nil {
				return err
			}
			if isNew {
				fresh[op.Version] = op
			}
			versions = append(versions, op.Version)
		}
		var recorded string
		if _, err := store.One(tx, `SELECT recorded FROM operations WHERE name = $1`, []any{name}, &recorded); err != nil {
			return err
		}
		list := map[string]any{"connector": name, "config": set.Config.Version, "versions": versions}
		digest := value.Digest(value.Text(list))
		if digest == recorded && len(fresh) == 0 {
			return nil
		}
		tx.Exec(`INSERT INTO operations VALUES ($1, '', $2) ON CONFLICT (name) DO UPDATE SET recorded = $2`, name, digest)
		record["offer"] = list
		tx.Append(entry.Subject{Kind: entry.HomeOperations}, record)
		return nil
	})
}

// recordVersion sets an operation's Changed and Version, and reports whether the ledger lacks that version.
// A definition that is seen for the first time is accepted, and named in record.
func recordVersion(tx *ledger.Tx, record map[string]any, op *operation.Spec, isMCP bool) (bool, error) {
	present := definitionDigest(op)
	row, err := readOperation(tx, tx.Tags(), op.Name)
	if err != nil {
		return false, err
	}
	if !row.found && row.fault == nil {
		row.accepted = present
		tx.Tag(record, acceptedRow(op.Name, present))
	}
	op.Changed = isMCP && !operation.IsMethod(op.Name) && (row.fault != nil || row.accepted != present)
	op.Version = value.Digest(value.Text(op))
	if op.Version == row.recorded {
		return false, nil
	}
	tx.Exec(`INSERT INTO operations VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET recorded = $3`, op.Name, row.accepted, op.Version)
	return true, nil
}

// Accept takes the present definition of a changed operation, or of all a connector's, as the right one. It gives their names.
func (r *Registry) Accept(ctx context.Context, by, name string) ([]string, error) {
	set := r.Current()
	from, short := operation.Split(name)
	catalog := r.Catalog(ctx, set, from)
	digests := map[string]string{}
	for _, op := range catalog.Ops {
		if op.Changed && (short == "" || op.Name == name) {
			digests[op.Name] = definitionDigest(op)
		}
	}
	if len(digests) == 0 {
		return nil, cmp.Or(catalog.Err, problem.NotFound.Errorf("%s has no changed operation; `behest ops` marks them", name))
	}
	defer set.catalogs.Delete(from)
	record := map[string]any{"accepted": digests}
	err := r.ledger.Note(ctx, entry.HomeOperations, by, record, func(tx *ledger.Tx) error {
		for op, digest := range digests {
			tx.Exec(`INSERT INTO operations VALUES ($1, $2, '') ON CONFLICT (name) DO UPDATE SET accepted = $2`, op, digest)
			tx.Tag(record, acceptedRow(op, digest))
		}
		return nil
	})
	return slices.Sorted(maps.Keys(digests)), err
}
