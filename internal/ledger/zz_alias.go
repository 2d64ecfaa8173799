package ledger

import "behest/internal/ledger/index"

// These have moved to package index.
type (
	Summary     = index.Summary
	Filter      = index.Filter
	Headline    = index.Headline
	Ask         = index.Ask
	StalledTree = index.StalledTree
)
