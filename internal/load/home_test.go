package load_test

import (
	"cmp"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
	"behest/internal/load"
	"behest/internal/record/entry"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func example(name string) string { return string(must(os.ReadFile("testdata/" + name + ".yaml"))) }

func file(text string) load.File { return load.File{Path: "/tasks/task.yaml", Text: []byte(text)} }

func object(text string) map[string]any { return must(value.Parse([]byte(text))).(map[string]any) }

var tools = []struct {
	name   string
	effect operation.Effect
	input  string
}{
	{"files.read", operation.Read, `{"properties": {"path": {"type": "string"}, "format": {}}, "required": ["path"]}`},
	{"files.write", operation.Reversible, `{"properties": {"path": {"type": "string"}, "text": {}}}`},
	{"erp.list_suppliers", "", `{"properties": {"country": {"type": "string"}}}`},
	{"erp.add_supplier", "", `{"properties": {"name": {}}}`},
	{"bank.transfer", "", `{"properties": {"iban": {"type": "string"}, "amount": {}, "currency": {}, "memo": {}}, "required": ["iban", "amount"]}`},
}

// home has the example operator's file, and a catalog in which the connector "down" cannot be reached.
var home = func() load.Setting {
	config := must(load.Config(file(example("behest")), "/users/clerk"))
	offered := map[string][]*operation.Spec{}
	for _, tool := range tools {
		connector, short := operation.Split(tool.name)
		op := &operation.Spec{Name: tool.name, Traits: config.Connectors[connector].Traits(short), Input: must(schema.Foreign(object(tool.input)))}
		if op.Effect = cmp.Or(op.Effect, tool.effect, operation.Irreversible); connector == load.Files {
			op.Paths = []string{"path"}
		}
		offered[connector] = append(offered[connector], op)
	}
	return load.Setting{Config: config, Now: now, Catalog: func(connector string) ([]*operation.Spec, map[string]string, error) {
		if connector == "down" {
			return nil, nil, errors.New("it does not start")
		}
		return offered[connector], map[string]string{"erp.broken": "its input schema is invalid"}, nil
	}}
}()

// reachable is the catalog once every connector answers.
func reachable(connector string) ([]*operation.Spec, map[string]string, error) {
	ops, setAside, _ := home.Catalog(connector)
	return ops, setAside, nil
}

func issue(t *testing.T, text string, inputs map[string]any) *entry.Issued {
	t.Helper()
	issued, err := load.Task(file(text), load.Given{Values: inputs}, home)
	if err != nil {
		t.Fatal(err)
	}
	return issued
}

// decide puts a call to a fresh run of the task.
func decide(issued *entry.Issued, name, args string) decision.Decision {
	q := &decision.Question{Call: decision.Call{Args: object(args)}, Policy: issued.Policy, Now: now,
		Chain: []*grant.Link{{ID: "run", Level: grant.Task, Grant: issued.Grant, Usage: &grant.Usage{}, Since: now}}}
	connector, _ := operation.Split(name)
	ops, _, _ := home.Catalog(connector)
	for _, op := range ops {
		if op.Name == name {
			q.Call.Op = op
		}
	}
	q.Call.Args = must(decision.Prepare(q, issued.Dir))
	return decision.Decide(q)
}

// mistake is a file, and the one thing that its author is told.
type mistake struct {
	text        string
	line        int
	cause, next string
}

func (m mistake) check(t *testing.T, err error) {
	t.Helper()
	got, _ := errors.AsType[load.Problems](err)
	if len(got) != 1 || got[0].Line != m.line || !strings.Contains(got[0].Message, m.cause) || !strings.Contains(got[0].Hint, m.next) {
		t.Errorf("%.200q\n got %v\nwant line %d: %s; %s", m.text, err, m.line, m.cause, m.next)
	}
}
