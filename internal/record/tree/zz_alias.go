package tree

// The states without their types, until every caller uses those of state.go.
const (
	Running      = "running"
	Waiting      = "waiting"
	Compensating = "compensating"
	Done         = "done"
	Failed       = "failed"
	Cancelled    = "cancelled"
	Revoked      = "revoked"
	Skipped      = "skipped"
	InFlight     = "in_flight"
	InDoubt      = "in_doubt"
	Denied       = "denied"
	Invalid      = "invalid"
	Open         = "open"
	Approved     = "approved"
	Answered     = "answered"
	Lapsed       = "lapsed"
	Closed       = "closed"
)
