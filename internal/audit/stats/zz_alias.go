package stats

import (
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/store"
)

// NewCounter is New.
func NewCounter(_ store.Querier, l *ledger.Ledger) *Counter {
	return New(l.View, l.Projection(index.Stats))
}
