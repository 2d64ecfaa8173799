package memory

import (
	"context"
	"errors"
	"fmt"
	"time"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/store"
)

func (c *Connector) put(ctx context.Context, r request) (operation.Result, error) {
	size := len(value.Text(r.Args()["value"]))
	if size > maxValue {
		return notDone(fmt.Errorf("the value is %d bytes of JSON, and the most is %d KiB; split it over several keys", size, maxValue>>10))
	}
	return c.change(ctx, r, func(tx *store.Tx, now time.Time, exists bool) (object, error) {
		if !exists {
			if err := checkRoom(tx, r.space); err != nil {
				return nil, err
			}
		}
		version, err := nextVersion(tx, r.space)
		if err != nil {
			return nil, err
		}
		next := row{
			Value:      r.Args()["value"],
			StoredAt:   now.Truncate(time.Microsecond),
			Provenance: r.Provenance,
			version:    version,
			run:        r.Run,
		}
		if seconds, given := r.integer("expires_in"); given {
			next.expiresAt = store.Micros(now.Add(time.Duration(seconds) * time.Second))
		}
		c.save(tx, r.place, r.text("key"), next)
		return object{"version": value.Int(version).Number()}, nil
	})
}

// checkRoom fails if a space can take no further key.
func checkRoom(tx *store.Tx, space string) error {
	var count int
	if _, err := store.One(tx, `SELECT count(*) FROM memory WHERE space = $1`, []any{space}, &count); err != nil {
		return err
	}
	if count >= maxKeys {
		return fmt.Errorf("the space is full, with %d keys; forget some, or use another space", maxKeys)
	}
	return nil
}

// nextVersion counts for a whole space, so that a key which is forgotten and put again repeats no version.
func nextVersion(tx *store.Tx, space string) (int64, error) {
	const query = `INSERT INTO memory_spaces (space, version) VALUES ($1, 1)
		ON CONFLICT (space) DO UPDATE SET version = memory_spaces.version + 1 RETURNING version`
	var version int64
	_, err := store.One(tx, query, []any{space}, &version)
	return version, err
}

func (c *Connector) forget(ctx context.Context, r request) (operation.Result, error) {
	return c.change(ctx, r, func(tx *store.Tx, _ time.Time, exists bool) (object, error) {
		tx.Exec(`DELETE FROM memory WHERE space = $1 AND slot = $2`, r.space, r.slot)
		return object{"forgotten": exists}, nil
	})
}

// applyFunc changes one key, which exists or not, and gives the call's answer.
type applyFunc func(tx *store.Tx, now time.Time, exists bool) (object, error)

// change applies a call once, if its if_version holds. The same call sent again
// gets the first answer, whatever has become of the key since.
func (c *Connector) change(ctx context.Context, r request, apply applyFunc) (operation.Result, error) {
	var answer object
	err := c.store.Write(ctx, func(tx *store.Tx) error {
		id := c.digest(r.Key)
		now := c.now()
		var earlier []byte
		repeated, err := store.One(tx, `SELECT answer FROM memory_calls WHERE id = $1`, []any{id}, &earlier)
		if err != nil {
			return err
		}
		if repeated {
			return value.Decode(earlier, &answer)
		}
		if !r.Deadline.IsZero() && now.After(r.Deadline) {
			return errors.New("the call's deadline passed before it began; send it again")
		}
		purge(tx, now)
		var present int64
		exists, err := store.One(tx, `SELECT version FROM memory WHERE space = $1 AND slot = $2`, []any{r.space, r.slot}, &present)
		if err != nil {
			return err
		}
		if want, given := r.integer("if_version"); given && want != present {
			return fmt.Errorf("the key is at version %d, not %d (0 means that it does not exist); get it and decide again", present, want)
		}
		answer, err = apply(tx, now, exists)
		if err != nil {
			return err
		}
		tx.Exec(`INSERT INTO memory_calls (id, run, answer) VALUES ($1, $2, $3)`, id, r.Run, value.Text(answer))
		return nil
	})
	switch {
	case err == nil:
		return operation.Result{Structured: answer}, nil
	case answer == nil:
		return notDone(err)
	}
	// A commit that reports an error may still have reached the disk.
	return operation.Result{}, err
}

func purge(tx *store.Tx, now time.Time) {
	tx.Exec(`DELETE FROM memory WHERE expires_at > 0 AND expires_at <= $1`, store.Micros(now))
}

// Purge deletes what has expired. So does each change, in every space; this is
// for a home in which nothing is changed.
func (c *Connector) Purge(ctx context.Context) error {
	return c.store.Write(ctx, func(tx *store.Tx) error {
		purge(tx, c.now())
		return nil
	})
}
