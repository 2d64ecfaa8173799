package memory

import (
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/cases"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/store"
)

const (
	// maxPageFootprint bounds the memory that a page of more than one item takes, in bytes.
	maxPageFootprint = 8 << 20
	// densest is the most memory that a byte of JSON takes once it is parsed.
	densest = 70
)

func (c *Connector) get(_ context.Context, r request) (operation.Result, error) {
	held, err := c.loadWithRoom(r.place, r.MakeRoomFor)
	if err != nil {
		return notDone(err)
	}
	return operation.Result{Structured: held.fields(), Recalled: &held.Provenance}, nil
}

func (c *Connector) search(ctx context.Context, r request) (operation.Result, error) {
	places, stored, err := c.candidates(r)
	if err != nil {
		return notDone(err)
	}
	if err := r.MakeRoom(min(stored, maxPage), min(stored*densest, maxPageFootprint)); err != nil {
		return notDone(err)
	}
	limit, _ := r.integer("limit")
	words := strings.Fields(cases.Fold().String(r.text("text")))
	items := []any{}
	recalled := &operation.Provenance{}
	size := 0
	footprint := 0
	more := false
	for _, key := range slices.Sorted(maps.Keys(places)) {
		if err := ctx.Err(); err != nil {
			return notDone(err)
		}
		held, err := c.load(places[key])
		if err != nil {
			return notDone(err)
		}
		if !held.found() || !mentions(words, key, held.Value) {
			continue
		}
		item := held.fields()
		item["key"] = key
		size += len(value.Text(item))
		footprint += value.Footprint(item)
		if len(items) == int(limit) || size > maxPage || len(items) > 0 && footprint > maxPageFootprint {
			more = true
			break
		}
		items = append(items, item)
		recalled.Origins = union(recalled.Origins, held.Origins)
		recalled.Domains = union(recalled.Domains, held.Domains)
	}
	return operation.Result{Structured: object{"items": items, "more": more}, Recalled: recalled}, nil
}

// candidates gives the place of each key that fits prefix and after, and the bytes of their records. The database
// holds no key in clear, so it can neither filter nor sort them.
func (c *Connector) candidates(r request) (_ map[string]place, stored int, _ error) {
	const query = `SELECT slot, key, length(record) FROM memory WHERE ` + live + ` AND space = $2`
	places := map[string]place{}
	at := place{space: r.space}
	var sealed []byte
	var size int64
	err := store.Each(c.store, query, []any{store.Micros(c.now()), r.space}, []any{&at.slot, &sealed, &size}, func() error {
		plain, err := c.box.Open(at.keyName(), sealed)
		if err != nil {
			return err
		}
		key := string(plain)
		if strings.HasPrefix(key, r.text("prefix")) && key > r.text("after") {
			places[key] = at
			stored += int(size)
		}
		return nil
	})
	return places, stored, err
}

// mentions reports whether each of the folded words occurs in key or v.
func mentions(words []string, key string, v any) bool {
	if len(words) == 0 {
		return true
	}
	text := cases.Fold().String(strings.Join(leaves([]string{key}, v), " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// leaves appends v's names and scalars, without the quotes and escapes of JSON.
func leaves(texts []string, v any) []string {
	switch v := v.(type) {
	case string:
		return append(texts, v)
	case []any:
		for _, item := range v {
			texts = leaves(texts, item)
		}
		return texts
	case object:
		for name, field := range v {
			texts = leaves(append(texts, name), field)
		}
		return texts
	}
	return append(texts, value.Text(v))
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
