package model

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"behest/internal/connector/model/modeltest"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
)

// Each tool's schema would be refused by one vendor at least. The model says what it was offered, and the tool is meant to get the rest.
var awkwardTools = []struct{ schema, said, meant string }{
	{`{"type":"object","properties":{"page[size]":{"type":"integer"},"page_size":{"type":"string"}},"required":["page[size]"]}`,
		`{"page_size":"a","page_size_2":9007199254740993}`, `{"page[size]":9007199254740993,"page_size":"a"}`},
	{`{"type":"object","properties":{"$filter":{"type":"array","items":{"$ref":"#/$defs/term"}},"data":{"type":"object"}},
		"$defs":{"term":{"type":"object","properties":{"a b":{"$ref":"#/$defs/term"}}}}}`,
		`{"data":{"a_b":1,"filter":2},"filter":[{"a_b":{"a_b":{}}}]}`, `{"$filter":[{"a b":{"a b":{}}}],"data":{"a_b":1,"filter":2}}`},
	{`{"type":"object","anyOf":[{"properties":{"id[]":{"type":"array"}},"required":["id[]"]},{"properties":{"name":{"type":"string"}},"required":["name"]}]}`,
		`{"id":[1]}`, `{"id[]":[1]}`},
	{`{"$schema":"http://json-schema.org/draft-04/schema#","type":"object","not":{"required":["x"]},
		"properties":{"n":{"type":"number","minimum":0,"exclusiveMinimum":true},"pair":{"type":"array","items":[{"properties":{"名前":{}}}]}}}`,
		`{"n":1,"pair":[{"_2":"x"}]}`, `{"n":1,"pair":[{"名前":"x"}]}`},
}

func TestAwkwardToolsAreOfferedAndTheirArgumentsMapBack(t *testing.T) {
	for _, options := range []Options{{API: "anthropic"}, {API: "openai"}, {API: "openai", Format: "responses"}} {
		for _, test := range awkwardTools {
			options.Name = "small"
			options.URL = modeltest.Serve(t, func(modeltest.Request) modeltest.Reply {
				return modeltest.Reply{Calls: []modeltest.Call{{Name: "find", Arguments: test.said}}}
			})
			result, err := ask(t, New(options), with(`"tools": [{"name": "find", "input": `+test.schema+`}]`))
			if err != nil || !strings.Contains(value.Text(result), value.Text(test.meant)) {
				t.Errorf("%+v, %s: %s, %v", options, test.schema, value.Text(result), err)
			}
		}
	}
	for _, test := range awkwardTools {
		source, _ := value.Parse([]byte(test.schema))
		said, _ := value.Parse([]byte(test.said))
		o := offer(source.(object))
		compiled, err := schema.Foreign(o.schema)
		if err != nil || compiled.Check(said) != nil || o.aliased(test.meant) != test.said {
			t.Errorf("%s was offered as %s, and its call went back as %s: %v", test.schema, value.Text(o.schema), o.aliased(test.meant), err)
		}
	}
}

// randomTool gives a schema whose names collide once they are made plain, and a value that has each of its properties.
func randomTool(r *rand.Rand, depth int) (described object, v any) {
	if depth == 0 {
		return object{"type": "boolean"}, true
	}
	names := []string{"a", "a_b", "a b", "a[b]", "a_b_2", "$a", "", "é", strings.Repeat("x", 70), strings.Repeat("x", 71)}
	properties := object{}
	fields := object{}
	for _, i := range r.Perm(len(names))[:1+r.IntN(4)] {
		inner, field := randomTool(r, r.IntN(depth))
		if r.IntN(3) == 0 {
			inner = object{"type": "array", "items": inner}
			field = []any{field}
		}
		properties[names[i]] = inner
		fields[names[i]] = field
	}
	return object{"type": "object", "properties": properties, "additionalProperties": false}, fields
}

func TestAliasesAreUndoneExactly(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		source, v := randomTool(r, 3)
		before := value.Text(source)
		o := offer(source)
		said := o.aliased(value.Text(v))
		parsed, _ := value.Parse([]byte(said))
		compiled, err := schema.Foreign(o.schema)
		if err != nil || compiled.Check(parsed) != nil || o.restored(said) != value.Text(v) || value.Text(source) != before {
			t.Fatalf("%s, offered as %s: %s came back as %s", before, value.Text(o.schema), value.Text(v), o.restored(said))
		}
	}
}

// FuzzOffer checks that no schema stops a tool from being offered, or has an argument lost.
func FuzzOffer(f *testing.F) {
	for _, test := range awkwardTools {
		f.Add(test.schema, test.said)
	}
	f.Add(`{"allOf":[{"$ref":"#"}],"properties":{"a b":{"$ref":"#"}}}`, `{"a_b":{"a_b":1,"a b":2}}`)
	f.Fuzz(func(t *testing.T, text, said string) {
		parsed, _ := value.Parse([]byte(text))
		source, isObject := parsed.(object)
		arguments, err := value.Parse([]byte(said))
		if !isObject || err != nil {
			return
		}
		o := offer(source)
		restored, err := value.Parse([]byte(o.restored(said)))
		if _, schemaErr := value.Encode(o.schema); schemaErr != nil || err != nil || leaves(restored) != leaves(arguments) {
			t.Error(fmt.Sprint(schemaErr, err), value.Text(restored))
		}
	})
}

func leaves(v any) (n int) {
	switch v := v.(type) {
	case object:
		for _, field := range v {
			n += leaves(field)
		}
	case []any:
		for _, item := range v {
			n += leaves(item)
		}
	default:
		n = 1
	}
	return n
}
