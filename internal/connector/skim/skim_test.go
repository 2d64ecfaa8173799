package skim

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"behest/internal/kernel/value"
)

func TestObject(t *testing.T) {
	for source, want := range map[string]string{
		"\uFEFF {\"a\": NaN, \"b\": [\"]\", -Infinity]}\n": `map[a:[NaN] b:[["]", -Infinity]]] true`,
		`{"a":1,"\u0061":2}`:        `map[a:[1 2]] true`,
		`{"a":"\\","b":"\",","c":1`: `map[a:["\\"] b:["\","]] false`,
		`{"a":{"b":1,"c":2`:         `map[] false`,
		`{"a":1} {"b":2}`:           `map[a:[1]] false`,
		`[{"a":1}]`:                 `map[] false`,
	} {
		members, whole := Object([]byte(source))
		if got := fmt.Sprint(members, whole); got != want {
			t.Errorf("%s gives %s, want %s", source, got, want)
		}
	}
}

func outlineOf(source string) []byte {
	o := &Outline{Keep: []string{"result"}}
	for i := range len(source) {
		_, _ = o.Write([]byte{source[i]})
	}
	return o.Bytes()
}

func TestOutline(t *testing.T) {
	long := strings.Repeat(`\"}`, maxString)
	for source, want := range map[string]string{
		`{"result": {"content": [{"result": {"id": 2}}], "isError": true}, "id": 1}`: `{"result":{"content":[],"isError":true},"id":1}`,
		`{"result":{"result":{"a":"` + long + `","b":{"c":1}}},"other":{"a":1}}`:     `{"result":{"result":{"a":"","b":{}}},"other":{}}`,
		`data: {"a":"result","b":{"c":"x y"},"d":"x y"}`:                             `data:{"a":"result","b":{},"d":"x y"}`,
	} {
		if got := string(outlineOf(source)); got != want {
			t.Errorf("%.100s gives %s, want %s", source, got, want)
		}
	}
	wide := outlineOf("{" + strings.Repeat(`"a":1,`, maxOutline) + `"id":1}`)
	if _, whole := Object(wide); whole || len(wide) > maxOutline+1 {
		t.Errorf("an object with too many members has an outline of %d bytes, whole: %t", len(wide), whole)
	}
}

// FuzzSkim holds both readers to the strict parser, wherever that takes the input.
func FuzzSkim(f *testing.F) {
	f.Add(`{"result":{"isError":true,"content":["\"]"]},"id":1.5}`)
	f.Add(`{"a":NaN,"a":{"b":[}]`)
	f.Fuzz(func(t *testing.T, source string) {
		members, whole := Object([]byte(source))
		_, _ = Items([]byte(source))
		outline := outlineOf(source)
		parsed, err := value.Parse([]byte(source))
		fields, isObject := parsed.(map[string]any)
		if err != nil || !isObject || len(source) > maxString {
			return
		}
		outlined, _ := Object(outline)
		if !whole || len(members) != len(fields) || !json.Valid(outline) || len(outlined) != len(fields) {
			t.Fatalf("%s gives %v, whole: %t, and the outline %s", source, members, whole, outline)
		}
		for name, want := range fields {
			text, _ := members.One(name)
			if got, err := value.Parse([]byte(text)); err != nil || value.Text(got) != value.Text(want) {
				t.Fatalf("%q of %s is given as %s", name, source, text)
			}
		}
	})
}
