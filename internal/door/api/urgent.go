package api

import (
	"slices"

	"behest/internal/auth/access"
	"behest/internal/ledger"
)

// urgentActions end access, or may. All that they read or change in the ledger goes ahead of what runs have queued.
var urgentActions = []access.Action{
	"POST /runs/{run}/revoke",
	"POST /runs/{run}/cancel",
	"POST /runs/{run}/suspend",
	"POST /runs/{run}/erase",
	"POST /proposals/{id}/accept",
	"POST /connectors/{name}/events",
	"POST /people/{name}/disable",
	"PATCH /people/{name}",
	"DELETE /keys/{name}",
	"DELETE /schedules/{name}",
	"DELETE /credentials/{name}",
	"DELETE /connectors/{name}/login",
	"DELETE /console/sessions",
}

// prioritized gives a caller who has been admitted an urgent context, if their action is one of those.
func (c caller) prioritized() caller {
	if slices.Contains(urgentActions, c.action) {
		c.Context = ledger.Urgent(c.Context)
	}
	return c
}
