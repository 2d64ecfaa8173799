package value

import (
	"maps"
	"regexp"
	"slices"
)

// BytesKey is the field that marks a bytes value, and holds its digest.
const BytesKey = "$bytes"

// disarmedKey takes the place of BytesKey in an object that only looks like a bytes value.
const disarmedKey = "$not_bytes"

const digestPattern = `^[0-9a-f]{64}$`

var digestShape = regexp.MustCompile(digestPattern)

// Bytes is the value that stands for content which is not text. Anyone can write an object of this shape,
// so it is only a claim until it has been compared with what its run has received.
type Bytes struct {
	// Digest is keyed by the tree's key, and covers the content and the other fields.
	Digest string `json:"$bytes"`
	Size   int    `json:"size"`
	Type   string `json:"type"`
	Name   string `json:"name"`
	// Scrubbed means that known secrets were replaced in the content.
	Scrubbed bool `json:"scrubbed,omitempty"`
}

// Value is b as steps and agents see it.
func (b Bytes) Value() map[string]any {
	fields := map[string]any{BytesKey: b.Digest, "size": Int(int64(b.Size)).Number(), "type": b.Type, "name": b.Name}
	if b.Scrubbed {
		fields["scrubbed"] = true
	}
	return fields
}

// BytesSchema is the JSON Schema of a bytes value.
func BytesSchema() map[string]any {
	return map[string]any{
		"type":        "object",
		"description": "A bytes value, exactly as a call gave it.",
		"properties": map[string]any{
			BytesKey:   map[string]any{"type": "string", "pattern": digestPattern},
			"size":     map[string]any{"type": "integer"},
			"type":     map[string]any{"type": "string"},
			"name":     map[string]any{"type": "string"},
			"scrubbed": map[string]any{"type": "boolean"},
		},
		"required":             []any{BytesKey, "size", "type", "name"},
		"additionalProperties": false,
	}
}

// AsBytes reads an object that has just the fields of a bytes value. Any other with a `$bytes` key is ordinary JSON.
func AsBytes(v any) (Bytes, bool) {
	fields, _ := v.(map[string]any)
	digest, _ := fields[BytesKey].(string)
	if digest == "" || !digestShape.MatchString(digest) {
		return Bytes{}, false
	}
	number, isNumber := fields["size"].(Number)
	size, err := number.Int64()
	media, hasType := fields["type"].(string)
	name, hasName := fields["name"].(string)
	b := Bytes{Digest: digest, Size: int(size), Type: media, Name: name, Scrubbed: fields["scrubbed"] == true}
	if !isNumber || err != nil || size < 0 || !hasType || !hasName || len(fields) != len(b.Value()) {
		return Bytes{}, false
	}
	return b, true
}

// FindBytes lists the bytes values anywhere in v, in no order, each as often as it stands there.
func FindBytes(v any) []Bytes { return appendBytes(nil, v) }

func appendBytes(found []Bytes, v any) []Bytes {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			found = appendBytes(found, item)
		}
	case map[string]any:
		if b, ok := AsBytes(v); ok {
			return append(found, b)
		}
		for _, field := range v {
			found = appendBytes(found, field)
		}
	}
	return found
}

// DisarmBytes is v with no bytes value left in it: each has `$not_bytes` in place of `$bytes`.
// It is for what comes from outside, which must not be able to choose what a later step sends.
func DisarmBytes(v any) any {
	if len(FindBytes(v)) == 0 {
		return v
	}
	return ReplaceObjects(v, func(object map[string]any) (any, bool) {
		b, ok := AsBytes(object)
		if !ok {
			return nil, false
		}
		disarmed := b.Value()
		delete(disarmed, BytesKey)
		disarmed[disarmedKey] = b.Digest
		return disarmed, true
	})
}

// ReplaceObjects gives a copy of v in which replace has put something else in place of some objects. It meets them in order.
func ReplaceObjects(v any, replace func(map[string]any) (with any, replaced bool)) any {
	switch v := v.(type) {
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = ReplaceObjects(item, replace)
		}
		return list
	case map[string]any:
		if with, replaced := replace(v); replaced {
			return with
		}
		object := make(map[string]any, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			object[key] = ReplaceObjects(v[key], replace)
		}
		return object
	}
	return v
}
