// Package loadtest is what the loader's tests share: example files, a catalog, and a way to state a mistake.
package loadtest

import (
	"cmp"
	"embed"
	"errors"
	"strings"
	"testing"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
)

//go:embed testdata
var examples embed.FS

// Must panics on an error.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Example gives the text of behest, grant or workflow.
func Example(name string) string {
	return string(Must(examples.ReadFile("testdata/" + name + ".yaml")))
}

// File is text, as if it were read from /tasks/task.yaml.
func File(text string) source.File { return source.File{Path: "/tasks/task.yaml", Text: []byte(text)} }

// Object parses a JSON object.
func Object(text string) map[string]any { return Must(value.Parse([]byte(text))).(map[string]any) }

var tools = []struct {
	name   string
	effect operation.Effect
	input  string
}{
	{"files.read", operation.Read, `{"properties": {"path": {"type": "string"}, "format": {}}, "required": ["path"]}`},
	{"files.write", operation.Reversible, `{"properties": {"path": {"type": "string"}, "text": {}}}`},
	{"erp.list_suppliers", "", `{"properties": {"country": {"type": "string"}}}`},
	{"erp.add_supplier", "", `{"properties": {"name": {}}}`},
	{"bank.transfer", "", `{"properties": {"iban": {"type": "string"}, "amount": {}, "currency": {}, "memo": {}},
		"required": ["iban", "amount"]}`},
}

// Config is the example behest.yaml.
var Config = Must(config.Load(File(Example("behest")), "/users/clerk"))

var offered = func() map[string][]*operation.Spec {
	byConnector := map[string][]*operation.Spec{}
	for _, tool := range tools {
		connector, _ := operation.Split(tool.name)
		op := &operation.Spec{Name: tool.name, Traits: Config.Traits(tool.name), Input: Must(schema.Foreign(Object(tool.input)))}
		op.Effect = cmp.Or(op.Effect, tool.effect, operation.Irreversible)
		if connector == config.Files {
			op.Paths = []string{"path"}
		}
		byConnector[connector] = append(byConnector[connector], op)
	}
	return byConnector
}()

// Reachable is the catalog of [Config] while every connector answers.
func Reachable(connector string) ([]*operation.Spec, map[string]string, error) {
	return offered[connector], map[string]string{"erp.broken": "its input schema is invalid"}, nil
}

// Catalog is Reachable, but that the connector "down" does not answer.
func Catalog(connector string) ([]*operation.Spec, map[string]string, error) {
	if connector == "down" {
		return nil, nil, errors.New("it does not start")
	}
	return Reachable(connector)
}

// Mistake is a file, and the one thing that its author is told. A table of them leaves out the names of the fields.
type Mistake = struct {
	Text string
	Line int
	// Cause is a part of the message, and Next a part of the hint.
	Cause, Next string
}

// Told fails the test unless err is the one problem that m describes.
func Told(t *testing.T, m Mistake, err error) {
	t.Helper()
	got, _ := errors.AsType[syntax.Problems](err)
	if len(got) != 1 || got[0].Line != m.Line || !strings.Contains(got[0].Message, m.Cause) || !strings.Contains(got[0].Hint, m.Next) {
		t.Errorf("%.200q\n got %v\nwant line %d: %s; %s", m.Text, err, m.Line, m.Cause, m.Next)
	}
}

// Seed adds the short mistakes and some examples to a fuzz target.
func Seed(f *testing.F, mistakes []Mistake, examples ...string) {
	for _, m := range mistakes {
		if len(m.Text) < 400 {
			f.Add(m.Text)
		}
	}
	for _, name := range examples {
		f.Add(Example(name))
	}
}

// Explained fails the test unless err is problems that each have a line, a cause and a next step.
func Explained(t *testing.T, err error) {
	problems, _ := errors.AsType[syntax.Problems](err)
	if len(problems) == 0 {
		t.Fatalf("no result and no problem: %v", err)
	}
	for _, p := range problems {
		if p.Line < 1 || p.Message == "" || p.Hint == "" {
			t.Fatalf("%+v lacks a line, a cause or a next step", p)
		}
	}
}
