package http

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"behest/internal/kernel/value"
)

// style is how a value is written in a query or a form. The zero style repeats
// the name for a list of plain values, and writes anything deeper as name[key].
type style struct {
	// json writes the value as JSON; jsonObjects does so only for an object.
	json, jsonObjects bool
	// indexed writes every list as name[0], name[1].
	indexed bool
	// separator joins a list, or an object's keys and values, into one value.
	separator string
	// members, if not nil, are the fields that an object may have. Each goes under its own name.
	members object
}

var separators = map[string]string{"": ",", "form": ",", "spaceDelimited": " ", "pipeDelimited": "|"}

// styleOf reads an OpenAPI parameter or encoding, for a value with those properties.
func styleOf(spec, properties object) (style, error) {
	name := as[string](spec["style"])
	separator, known := separators[name]
	switch {
	case name == "deepObject":
		return style{indexed: true}, nil
	case !known:
		return style{}, fmt.Errorf("the style %q is not one for a query or a form; correct it", name)
	case spec["explode"] == false || spec["explode"] == nil && separator != ",":
		return style{separator: separator}, nil
	}
	return style{members: properties}, nil
}

// add writes v under name. A null is left out.
func (s style) add(out url.Values, name string, v any) error {
	fields, isObject := v.(object)
	list, isList := v.([]any)
	switch {
	case v == nil:
	case s.json || s.jsonObjects && isObject:
		out.Add(name, value.Text(v))
	case !isObject && !isList:
		text, _ := scalar(v)
		out.Add(name, text)
	case s.separator != "":
		for _, key := range sorted(fields) {
			list = append(list, key, fields[key])
		}
		return s.join(out, name, list)
	case isList:
		return s.repeat(out, name, list)
	default:
		return s.spread(out, name, fields)
	}
	return nil
}

// repeat writes each item of a list by itself.
func (s style) repeat(out url.Values, name string, list []any) error {
	isNested := func(item any) bool {
		_, plain := scalar(item)
		return !plain
	}
	indexed := s.indexed || !s.jsonObjects && slices.ContainsFunc(list, isNested)
	itemStyle := style{indexed: s.indexed, jsonObjects: s.jsonObjects}
	for i, item := range list {
		key := name
		if indexed {
			key += "[" + strconv.Itoa(i) + "]"
		}
		if err := itemStyle.add(out, key, item); err != nil {
			return err
		}
	}
	return nil
}

// spread writes each field of an object by itself.
func (s style) spread(out url.Values, name string, fields object) error {
	for _, key := range sorted(fields) {
		inner := name + "[" + key + "]"
		if s.members != nil {
			inner = key
		}
		if s.members != nil && s.members[key] == nil || key == "" || strings.ContainsAny(key, "[]") {
			return fmt.Errorf("the field %s cannot be sent", value.Brief(key))
		}
		if err := (style{indexed: s.indexed}).add(out, inner, fields[key]); err != nil {
			return err
		}
	}
	return nil
}

func (s style) join(out url.Values, name string, list []any) error {
	texts := make([]string, len(list))
	for i, item := range list {
		text, plain := scalar(item)
		if !plain {
			return errors.New("each item is a string, a number or a boolean")
		}
		if strings.Contains(text, s.separator) {
			return fmt.Errorf("%s holds %q, and would be read as two items", value.Brief(item), s.separator)
		}
		texts[i] = text
	}
	if len(list) > 0 {
		out.Add(name, strings.Join(texts, s.separator))
	}
	return nil
}

// scalar writes a number with no exponent, since a server may read 1000e-1 as 1000.
func scalar(v any) (text string, ok bool) {
	switch v := v.(type) {
	case string:
		return v, true
	case bool:
		return strconv.FormatBool(v), true
	case value.Number:
		d, ok := value.AsDecimal(v)
		return d.String(), ok
	}
	return "", false
}
