package memory

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/secret/keys"
	"behest/internal/store"
	"behest/internal/store/storetest"
)

// home is a memory with its own database and clock.
type home struct {
	*testing.T
	*Connector
	path string
	time time.Time
}

func newHome(t *testing.T) *home {
	h := &home{T: t, path: storetest.Database(t), time: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)}
	s, err := store.Open(t.Context(), h.path, time.Second)
	h.must(err)
	t.Cleanup(func() { h.must(s.Close()) })
	h.Connector = New(s, keys.New(), func() time.Time { return h.time })
	return h
}

func (h *home) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// call is a new call, in the space "notes" unless its fields name another.
func (h *home) call(op, fields string) connector.Call {
	if !strings.Contains(fields, `"space"`) {
		fields += `, "space": "notes"`
	}
	call := connectortest.Call(h.T, op, "{"+fields+"}")
	call.Key, call.Run = rand.Text(), "run-1"
	return call
}

// send checks that a call's answer, as JSON, holds want.
func (h *home) send(call connector.Call, want string) operation.Result {
	h.Helper()
	result, err := h.Do(h.Context(), call)
	h.must(err)
	if got := value.Text(result.Structured); !strings.Contains(got, want) {
		h.Errorf("%s %s gave %.500s; want %s", call.Op(), value.Brief(call.Args()), got, want)
	}
	return result
}

func (h *home) gives(op, fields, want string) operation.Result {
	h.Helper()
	return h.send(h.call(op, fields), want)
}

func (h *home) refuses(call connector.Call, want string) {
	h.Helper()
	_, err := h.Do(h.Context(), call)
	if _, ok := errors.AsType[*connector.NotDone](err); !ok || !strings.Contains(err.Error(), want) {
		h.Errorf("%s %s gave %v; want it not done: %s", call.Op(), value.Brief(call.Args()), err, want)
	}
}

func (h *home) exec(query string, args ...any) {
	h.Helper()
	h.must(h.store.Write(h.Context(), func(tx *store.Tx) error { tx.Exec(query, args...); return nil }))
}

func (h *home) hasRows(want int) {
	h.Helper()
	slots, err := store.Strings(h.store, `SELECT slot FROM memory`)
	if h.must(err); len(slots) != want {
		h.Errorf("the table has %d rows; want %d", len(slots), want)
	}
}
