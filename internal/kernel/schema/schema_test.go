package schema_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
)

func parsed(text string) any {
	v, err := value.Parse([]byte(text))
	if err != nil {
		panic(err)
	}
	return v
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		compile               func(any) (*schema.Schema, error)
		source, good, bad, is string
	}{
		{schema.New, `{"maximum": 9007199254740992}`, `9007199254740992`, `9007199254740993`, "maximum"},
		{schema.New, `{"multipleOf": 0.01}`, `19.99`, `19.991`, "multipleOf"},
		{schema.New, `{"type": "integer"}`, `1e400`, `"5"`, "want integer"},
		{schema.New, `{"format": "date"}`, `"2031-01-31"`, `"2031-02-31"`, "date"},
		{schema.Foreign, `{"properties": {"a": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"anyOf": [{"type": "null"}, {"type": "number"}]}}}`, `{"a": null}`, `{"a": ""}`, "a: got string"},
		{schema.Foreign, `{"$schema": "http://json-schema.org/draft-07/schema#", "required": ["a"]}`, `{"a": 1}`, `{}`, "missing property 'a'"},
		{schema.Foreign, `{"type": "string", "pattern": "^(?!a)"}`, `"b"`, `1`, "want string"},
	} {
		s, err := c.compile(parsed(c.source))
		if err != nil {
			t.Fatal(err)
		}
		if good, bad := s.Check(parsed(c.good)), s.Check(parsed(c.bad)); good != nil || !strings.Contains(fmt.Sprint(bad), c.is) {
			t.Errorf("%s: %s gives %v, and %s gives %v", c.source, c.good, good, c.bad, bad)
		}
	}
}

func TestNoSchemaIsFetched(t *testing.T) {
	path := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(path, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"$ref", "$schema"} {
		if _, err := schema.Foreign(map[string]any{key: "file://" + filepath.ToSlash(path)}); !strings.Contains(fmt.Sprint(err), "fetches no schema") {
			t.Errorf("%s: %v", key, err)
		}
	}
}
