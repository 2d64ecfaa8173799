package ledger

import (
	"context"

	"behest/internal/store"
)

// Urgent is for a person's word that ends access. Each update under the context goes ahead of all that its tree has
// queued, and waits only for the one that is running. It is never for what an agent can ask for.
func Urgent(ctx context.Context) context.Context { return store.Urgent(ctx) }
