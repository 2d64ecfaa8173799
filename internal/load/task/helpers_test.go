package task_test

import (
	"testing"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/load/loadtest"
	"behest/internal/load/task"
	"behest/internal/record/entry"
)

// home is the example behest.yaml, with its catalog.
var home = task.Env{Config: loadtest.Config, Catalog: loadtest.Catalog, Now: now}

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func issue(t *testing.T, text string, inputs map[string]any) *entry.Issued {
	t.Helper()
	issued, err := task.Load(loadtest.File(text), task.Given{Values: inputs}, home)
	if err != nil {
		t.Fatal(err)
	}
	return issued
}

// decide puts a call to a fresh run of the task.
func decide(issued *entry.Issued, name, args string) decision.Decision {
	q := &decision.Question{Call: decision.Call{Args: loadtest.Object(args)}, Policy: issued.Policy, Now: now,
		Chain: []*grant.Link{{ID: "run", Level: grant.Task, Grant: issued.Grant, Usage: &grant.Usage{}, Since: now}}}
	connector, _ := operation.Split(name)
	ops, _, _ := home.Catalog(connector)
	for _, op := range ops {
		if op.Name == name {
			q.Call.Op = op
		}
	}
	q.Call.Args = loadtest.Must(decision.Prepare(q, issued.Dir))
	return decision.Decide(q)
}
