package access

import (
	"maps"
	"slices"
)

// routes says who may use each route of the API, which the command line and the console use too.
// Where a route is open to any person and lists runs, [ListAll] says whose it lists.
var routes = map[Action]Who{
	// The server.
	"GET /status":        Person | Key,
	"GET /doctor":        Owner,
	"POST /stop":         Owner,
	"POST /unpause":      Owner,
	"GET /stats":         Owner,
	"GET /metrics/token": Owner,
	"GET /notify":        Owner,
	"GET /notify/secret": Owner,
	"POST /notify/test":  Owner,

	// People.
	"GET /people":                 Owner,
	"POST /people":                Owner,
	"PATCH /people/{name}":        Owner,
	"POST /people/{name}/disable": Owner,
	"POST /people/{name}/enable":  Owner,
	"POST /console/links":         Person,
	"DELETE /console/sessions":    Person,

	// Connectors and their credentials.
	"GET /operations":                 Person,
	"POST /operations/accept":         Owner,
	"GET /connectors":                 Owner,
	"POST /connectors/{name}/events":  Owner,
	"POST /connectors/{name}/login":   Owner,
	"PUT /connectors/{name}/login":    Owner,
	"DELETE /connectors/{name}/login": Owner,
	"GET /credentials":                Owner,
	"PUT /credentials/{name}":         Owner,
	"DELETE /credentials/{name}":      Owner,

	// Starting work.
	"POST /check":              Person,
	"POST /runs":               Person | Key,
	"POST /keys":               Person,
	"GET /keys":                Person,
	"DELETE /keys/{name}":      Governors,
	"POST /schedules":          Person,
	"GET /schedules":           Person,
	"DELETE /schedules/{name}": Governors,

	// Reading a run.
	"GET /runs":                      Person,
	"GET /runs/{run}":                Governors | IssuingKey,
	"GET /runs/{run}/log":            Governors | IssuingKey,
	"GET /runs/{run}/timeline":       Governors,
	"GET /runs/{run}/bytes":          Governors,
	"GET /runs/{run}/bytes/{digest}": Governors,
	"GET /runs/{run}/replay":         Governors,
	"GET /runs/{run}/renewal":        Governors,
	"GET /runs/{run}/receipt":        Governors | PermitOwner,
	"GET /effects/{effect}/why":      Governors,

	// Changing its course.
	"POST /runs/{run}/signal":   Governors | IssuingKey,
	"POST /runs/{run}/finish":   Governors,
	"POST /runs/{run}/cancel":   Governors,
	"POST /runs/{run}/resume":   Governors,
	"POST /runs/{run}/suspend":  Governors,
	"POST /runs/{run}/renew":    Governors,
	"POST /runs/{run}/amend":    Governors,
	"POST /runs/{run}/revoke":   Governors,
	"POST /runs/{run}/erase":    Governors,
	"POST /effects/{id}/settle": Governors,

	// Its agent.
	"GET /runs/{run}/connection":  Governors,
	"POST /runs/{run}/attach":     Governors,
	"GET /runs/{run}/supervision": Governors,
	"POST /runs/{run}/detach":     Governors,

	// Its folders.
	"GET /runs/{run}/changes":     Governors,
	"POST /runs/{run}/apply":      Governors,
	"POST /runs/{run}/undo":       Governors,
	"GET /runs/{run}/inheritance": Governors,
	"GET /requests/{id}/changes":  Governors | Named | Peer,
	"GET /kept":                   Person,
	"DELETE /kept/{id}":           Person,

	// Requests. Each kind narrows this further: see [Request].
	"GET /requests":               Person,
	"GET /inbox":                  Person,
	"GET /requests/{id}":          Governors | Named | Peer,
	"GET /requests/{id}/preview":  Governors | Named | Peer,
	"POST /requests/{id}/approve": Governors | Named | Peer,
	"POST /requests/{id}/deny":    Governors | Named | Peer,
	"POST /requests/{id}/answer":  Governors,

	// Permits that are kept for a project.
	"GET /permits":         Person,
	"DELETE /permits/{id}": Governors,

	// The ledger.
	"GET /checkpoint": Person,
	"POST /verify":    Owner,
	"GET /export":     Owner,
	"POST /replay":    Person,

	// Learning from runs.
	"POST /suggest":                Person,
	"GET /proposals":               Person,
	"POST /proposals/{id}/accept":  Person,
	"POST /proposals/{id}/dismiss": Person,
	"GET /invocations":             Person,
	"GET /envelopes":               Person,
	"GET /stats/acts":              Person,
	"POST /runs/{run}/labels":      Governors,
	"POST /evals":                  Person,
	"GET /evals/{run}":             Governors,
	"POST /drills":                 Person,
	"GET /drills/{id}":             Person,
	"POST /drills/{id}/answer":     Person,
	"GET /practice":                Person,
}

// judgedLater are the routes about a key, a schedule, a permit or a request.
// How a person stands to one of those is known only once it has been read, so the route's handler asks the table.
var judgedLater = []Action{
	"DELETE /keys/{name}",
	"DELETE /schedules/{name}",
	"GET /runs/{run}/receipt",
	"DELETE /permits/{id}",
	"GET /requests/{id}",
	"GET /requests/{id}/preview",
	"GET /requests/{id}/changes",
	"POST /requests/{id}/approve",
	"POST /requests/{id}/deny",
	"POST /requests/{id}/answer",
}

// JudgedLater reports whether the door lets any person through to a route, whose handler then asks the table.
func (a Action) JudgedLater() bool { return slices.Contains(judgedLater, a) }

// Routes lists the routes that the table has, in order.
func Routes() []Action { return slices.Sorted(maps.Keys(routes)) }
