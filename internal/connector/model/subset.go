package model

import (
	"slices"
	"strings"

	"behest/internal/kernel/value"
)

// subset is the part of JSON Schema that a vendor can enforce. It refuses a
// request with anything more.
type subset struct {
	// keywords are taken as they are, beside those that give a schema its shape.
	keywords []string
	// explicit means that every property must be required, and every enum have a type.
	explicit bool
}

var (
	anthropicSubset = subset{}
	openAISubset    = subset{explicit: true, keywords: []string{
		"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems", "pattern",
	}}
	formats = []any{"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
)

// narrow rewrites a schema within the subset: objects are closed, and other
// keywords move into descriptions. It fails where that would change what a
// reply can say, as with an object that has no named properties.
func (s subset) narrow(schema any) (object, bool) {
	source, _ := schema.(object)
	out := object{}
	rest := object{}
	ok := true
	inner := func(schema any) any {
		narrowed, fits := s.narrow(schema)
		ok = ok && fits
		return narrowed
	}
	for keyword, v := range source {
		list, _ := v.([]any)
		switch keyword {
		case "type", "title", "description", "required":
			out[keyword] = v
		case "enum":
			out[keyword] = v
			ok = ok && !slices.ContainsFunc(list, compound)
		case "const":
			out[keyword] = v
			ok = ok && !compound(v)
		case "items":
			out[keyword] = inner(v)
		case "properties":
			fields, _ := v.(object)
			narrowed := object{}
			for name, field := range fields {
				narrowed[name] = inner(field)
			}
			out[keyword] = narrowed
		case "anyOf":
			narrowed := make([]any, len(list))
			for i, choice := range list {
				narrowed[i] = inner(choice)
			}
			out[keyword] = narrowed
		case "additionalProperties":
			ok = ok && v == false
		case "$ref", "allOf", "oneOf", "if", "patternProperties", "prefixItems":
			return nil, false
		default:
			if slices.Contains(s.keywords, keyword) || keyword == "format" && slices.Contains(formats, v) {
				out[keyword] = v
			} else {
				rest[keyword] = v
			}
		}
	}
	if len(rest) > 0 {
		description, _ := out["description"].(string)
		out["description"] = strings.TrimSpace(description + " " + value.Text(rest))
	}
	if hasType(source, "object") {
		out["additionalProperties"] = false
		ok = ok && s.closes(source)
	}
	_, constant := source["const"]
	literal := !s.explicit && (constant || source["enum"] != nil)
	if literal {
		delete(out, "type")
	}
	typed := literal || source["type"] != nil || source["anyOf"] != nil
	lacksItems := hasType(source, "array") && source["items"] == nil
	return out, ok && typed && !lacksItems
}

// closes reports whether an object can be held to the properties that it names.
func (s subset) closes(schema object) bool {
	fields, _ := schema["properties"].(object)
	required, _ := schema["required"].([]any)
	for _, name := range required {
		if name, _ := name.(string); fields[name] == nil {
			return false
		}
	}
	return len(fields) > 0 && (!s.explicit || len(required) == len(fields))
}

func hasType(schema object, name string) bool {
	types, _ := schema["type"].([]any)
	return schema["type"] == name || slices.Contains(types, any(name))
}

func compound(v any) bool {
	switch v.(type) {
	case object, []any:
		return true
	}
	return false
}

// askFor adds to the system prompt a schema that the server cannot be made to enforce.
func askFor(turn chat) string {
	const request = "Give your final reply as one JSON value, with no other text and no code fence, that fits this JSON Schema:\n"
	return strings.TrimLeft(turn.System+"\n\n", "\n") + request + string(turn.order.Encode(turn.Schema))
}
