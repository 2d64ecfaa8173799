package golden

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// Shape describes the JSON of v's type: one line for each field, in the order of encoding, with no name of a Go type.
// A type that encodes itself is shown as "custom"; the homes in e2e/testdata hold such values.
func Shape(v any) string {
	s := shape{first: map[reflect.Type]string{}}
	s.describe("$", reflect.TypeOf(v), "")
	return s.text.String()
}

type shape struct {
	text strings.Builder
	// first holds the path at which each struct was spelled out.
	first map[reflect.Type]string
}

func (s *shape) describe(path string, t reflect.Type, options string) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
		options += " nullable"
	}
	line := func(kind string) { fmt.Fprintf(&s.text, "%s: %s%s\n", path, kind, options) }
	switch {
	case t == reflect.TypeFor[time.Time]():
		line("time")
	case t == reflect.TypeFor[time.Duration]():
		line("nanoseconds")
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()):
		line("custom")
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		line("string")
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		line("base64")
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		line("list")
		s.describe(path+"[]", t.Elem(), "")
	case t.Kind() == reflect.Map:
		line("map by " + t.Key().Kind().String())
		s.describe(path+".*", t.Elem(), "")
	case t.Kind() == reflect.Struct && s.first[t] != "":
		line("as " + s.first[t])
	case t.Kind() == reflect.Struct:
		s.first[t] = path
		line("object")
		s.fields(path, t)
	case t.Kind() == reflect.Interface:
		line("any")
	default:
		line(t.Kind().String())
	}
}

func (s *shape) fields(path string, t reflect.Type) {
	for field := range t.Fields() {
		tag := field.Tag.Get("json")
		name, options, _ := strings.Cut(tag, ",")
		embedded := field.Type
		if embedded.Kind() == reflect.Pointer {
			embedded = embedded.Elem()
		}
		switch {
		case tag == "-":
		case field.Anonymous && name == "" && embedded.Kind() == reflect.Struct:
			s.fields(path, embedded)
		case field.IsExported():
			if name == "" {
				name = field.Name
			}
			if options != "" {
				options = " " + options
			}
			s.describe(path+"."+name, field.Type, options)
		}
	}
}
