package model

import (
	"strings"
	"testing"

	"behest/internal/connector/model/modeltest"
	"behest/internal/kernel/value"
)

func TestASchemaIsEnforcedOrElseAskedFor(t *testing.T) {
	const (
		bounded  = `{"properties":{"id":{"maximum":9007199254740993,"type":"integer"}},"required":["id"],"type":"object"}`
		optional = `{"properties":{"tags":{"items":{"enum":["a","b"]},"type":"array"}},"type":"object"}`
		free     = `{"properties":{"any":{"type":"object"}},"required":["any"],"type":"object"}`
		referred = `{"$defs":{"n":{"type":"number"}},"properties":{"n":{"$ref":"#/$defs/n"}},"required":["n"],"type":"object"}`
		tools    = `, "tools": [{"name": "find", "input": {"type": "object"}}]`
		closed   = `{"additionalProperties":false,`
		asked    = "null"
	)
	described := closed + `"properties":{"id":{"description":"{\"maximum\":9007199254740993}","type":"integer"}},"required":["id"],"type":"object"}`
	for _, test := range []struct{ schema, more, openai, anthropic string }{
		{bounded, "", closed + bounded[1:], described},
		{bounded, tools, asked, described},
		{optional, "", optional, closed + optional[1:]},
		{free, "", free, asked},
		{referred, "", referred, asked},
		{`{"type":"string"}`, "", asked, `{"type":"string"}`},
	} {
		for api, want := range map[string]string{"openai": test.openai, "anthropic": test.anthropic} {
			got, _ := converse(t, api, with(`"system": "Be brief.", "schema": `+test.schema+test.more), modeltest.Reply{Text: "{}"})
			if value.Text(got.Schema) != want || strings.HasSuffix(got.System, test.schema) != (want == asked) || !strings.HasPrefix(got.System, "Be brief.") {
				t.Errorf("%s, given %s%s, was told %q and %s", api, test.schema, test.more, got.System, value.Text(got.Schema))
			}
		}
	}
}

func TestOpenAIIsStrictWhereItCanBe(t *testing.T) {
	for source, want := range map[string]bool{
		`{"type": "object", "properties": {"a": {"type": ["string", "null"], "format": "date"}}, "required": ["a"]}`:      true,
		`{"type": "object", "properties": {"a": {"anyOf": [{"type": "string"}, {"type": "number"}]}}, "required": ["a"]}`: true,
		`{"type": "object", "properties": {"a": {"type": "string"}}}`:                                                     false,
		`{"type": "object", "properties": {"a": {"type": "string"}}, "required": ["b"]}`:                                  false,
		`{"type": "object", "properties": {"a": {"type": "array"}}, "required": ["a"]}`:                                   false,
		`{"type": "object", "properties": {"a": true}, "required": ["a"]}`:                                                false,
		`{"type": "object", "properties": {"a": {"type": "null"}}, "required": ["a"], "additionalProperties": {}}`:        false,
	} {
		schema, _ := value.Parse([]byte(source))
		if sent := value.Text(writeOpenAI(chat{Schema: schema.(object)})); strings.Contains(sent, `"strict":true`) != want {
			t.Errorf("%s was sent as %s", source, sent)
		}
	}
}
