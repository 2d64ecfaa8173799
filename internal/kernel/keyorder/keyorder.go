// Package keyorder keeps the order in which a value's keys were written. A value has none, but a
// model writes its reply in the order of its schema's keys. Start at [Read].
//
// An order only arranges. Whatever it holds, [Order.Encode] writes exactly the value that it is given.
package keyorder

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"behest/internal/kernel/value"
)

// Order is the order of an object's keys, and that of all that an object or a list holds. Nil is sorted order.
type Order struct {
	Keys   []string
	Fields map[string]*Order
	Items  []*Order
}

// Field is the order inside one field of an object.
func (o *Order) Field(key string) *Order {
	if o == nil {
		return nil
	}
	return o.Fields[key]
}

func (o *Order) item(i int) *Order {
	if o == nil || i >= len(o.Items) {
		return nil
	}
	return o.Items[i]
}

// Add names the next key of an object, and the order inside its field.
func (o *Order) Add(key string, inner *Order) {
	o.Keys = append(o.Keys, key)
	if inner == nil {
		return
	}
	if o.Fields == nil {
		o.Fields = map[string]*Order{}
	}
	o.Fields[key] = inner
}

// At puts an order at a path of keys inside a larger object.
func At(inner *Order, path ...string) *Order {
	for _, key := range slices.Backward(path) {
		inner = &Order{Fields: map[string]*Order{key: inner}}
	}
	return inner
}

// Read gives the order of JSON that [value.Parse] accepts.
func Read(data []byte) (*Order, error) {
	return read(jsontext.NewDecoder(bytes.NewBuffer(data)))
}

func read(dec *jsontext.Decoder) (*Order, error) {
	kind := dec.PeekKind()
	if kind != '{' && kind != '[' {
		return nil, dec.SkipValue()
	}
	if _, err := dec.ReadToken(); err != nil {
		return nil, err
	}
	o := &Order{}
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		var key string
		if kind == '{' {
			token, err := dec.ReadToken()
			if err != nil {
				return nil, err
			}
			key = token.String()
		}
		inner, err := read(dec)
		if err != nil {
			return nil, err
		}
		if kind == '{' {
			o.Add(key, inner)
		} else {
			o.Items = append(o.Items, inner)
		}
	}
	_, err := dec.ReadToken()
	return o, err
}

// arrange lists each key of an object once: those that the order names, and then the rest, sorted.
func (o *Order) arrange(object map[string]any) []string {
	rest := maps.Clone(object)
	keys := make([]string, 0, len(object))
	if o != nil {
		for _, key := range o.Keys {
			if _, left := rest[key]; left {
				keys = append(keys, key)
				delete(rest, key)
			}
		}
	}
	return append(keys, slices.Sorted(maps.Keys(rest))...)
}

// Encode writes v as JSON. The order reaches into maps and lists of the types that a value has.
func (o *Order) Encode(v any) []byte { return o.appendTo(nil, v) }

func (o *Order) appendTo(out []byte, v any) []byte {
	switch v := v.(type) {
	case map[string]any:
		out = append(out, '{')
		for i, key := range o.arrange(v) {
			if i > 0 {
				out = append(out, ',')
			}
			out = append(out, value.Text(key)...)
			out = append(out, ':')
			out = o.Field(key).appendTo(out, v[key])
		}
		return append(out, '}')
	case []any:
		out = append(out, '[')
		for i, item := range v {
			if i > 0 {
				out = append(out, ',')
			}
			out = o.item(i).appendTo(out, item)
		}
		return append(out, ']')
	}
	return append(out, value.Text(v)...)
}

// Pack writes an order as short text, which means something only beside v. It has a group for each
// object of several keys, as v is walked in sorted order. A group lists the keys by their rank in
// sorted order, and is empty if they are sorted: "1,0;;2,0,1". It is empty if all are.
func (o *Order) Pack(v any) string { return strings.TrimRight(string(o.pack(nil, v)), ";") }

func (o *Order) pack(out []byte, v any) []byte {
	switch v := v.(type) {
	case map[string]any:
		sorted := slices.Sorted(maps.Keys(v))
		if arranged := o.arrange(v); !slices.Equal(arranged, sorted) {
			for i, key := range arranged {
				if i > 0 {
					out = append(out, ',')
				}
				rank, _ := slices.BinarySearch(sorted, key)
				out = strconv.AppendInt(out, int64(rank), 10)
			}
		}
		if len(sorted) > 1 {
			out = append(out, ';')
		}
		for _, key := range sorted {
			out = o.Field(key).pack(out, v[key])
		}
	case []any:
		for i, item := range v {
			out = o.item(i).pack(out, item)
		}
	}
	return out
}

// Unpack reads what [Order.Pack] wrote for v. It passes over a rank that v does not have.
func Unpack(packed string, v any) *Order { return unpack(&packed, v) }

func unpack(rest *string, v any) *Order {
	if *rest == "" {
		return nil
	}
	switch v := v.(type) {
	case map[string]any:
		o := &Order{Fields: map[string]*Order{}}
		sorted := slices.Sorted(maps.Keys(v))
		var group string
		if len(sorted) > 1 {
			group, *rest, _ = strings.Cut(*rest, ";")
		}
		for text := range strings.SplitSeq(group, ",") {
			rank, err := strconv.Atoi(text)
			if err == nil && rank >= 0 && rank < len(sorted) {
				o.Keys = append(o.Keys, sorted[rank])
			}
		}
		for _, key := range sorted {
			o.Fields[key] = unpack(rest, v[key])
		}
		return o
	case []any:
		o := &Order{}
		for _, item := range v {
			o.Items = append(o.Items, unpack(rest, item))
		}
		return o
	}
	return nil
}
