// Package skim finds out how a call ended from JSON that cannot be read as a value: it is too large or
// too deep, or holds NaN, a duplicate key or invalid UTF-8. What it gives never becomes part of a result.
// Start at [Object].
package skim

import (
	"bytes"

	"github.com/tidwall/gjson"
)

// Members holds the source of an object's values by name: more than one if the name is given twice.
type Members map[string][]string

// One gives a member's source, or "" if it is absent. Agreed is false if it is given with different values.
func (m Members) One(name string) (source string, agreed bool) {
	for _, other := range m[name] {
		if other != m[name][0] {
			return "", false
		}
		source = other
	}
	return source, true
}

// Object gives the members of the object that data is, or nil if it is no object. Whole is false if
// the object breaks off, or text follows it. The members are then those that are known to be complete.
func Object(data []byte) (members Members, whole bool) {
	data = Trim(data)
	if !bytes.HasPrefix(data, []byte("{")) {
		return nil, false
	}
	complete, whole := extent(data)
	members = Members{}
	gjson.ParseBytes(data[:complete]).ForEach(func(name, v gjson.Result) bool {
		members[name.Str] = append(members[name.Str], v.Raw)
		return true
	})
	return members, whole
}

// Items gives the source of each item of the list that data is. Whole is false if it is no whole list.
func Items(data []byte) (items []string, whole bool) {
	data = Trim(data)
	if !bytes.HasPrefix(data, []byte("[")) {
		return nil, false
	}
	if _, whole := extent(data); !whole {
		return nil, false
	}
	gjson.ParseBytes(data).ForEach(func(_, v gjson.Result) bool {
		items = append(items, v.Raw)
		return true
	})
	return items, true
}

// BreaksOff reports whether data begins an object that it never closes.
func BreaksOff(data []byte) bool {
	data = Trim(data)
	if !bytes.HasPrefix(data, []byte("{")) {
		return false
	}
	var s scanner
	for _, c := range data {
		s.step(c)
		if s.depth == 0 {
			return false
		}
	}
	return true
}

// Trim removes a byte order mark, and white space at either end.
func Trim(data []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF"))) }

// extent gives the length of the part of an object or list that holds only complete members.
func extent(data []byte) (complete int, whole bool) {
	var s scanner
	for i, c := range data {
		s.step(c)
		if s.depth == 0 {
			return i + 1, i+1 == len(data)
		}
		if s.depth == 1 && !s.inString && c == ',' {
			complete = i
		}
	}
	return complete, false
}

// scanner follows strings and brackets, and checks nothing.
type scanner struct {
	depth             int
	inString, escaped bool
}

func (s *scanner) step(c byte) {
	switch {
	case s.escaped:
		s.escaped = false
	case s.inString:
		s.escaped = c == '\\'
		s.inString = c != '"'
	case c == '"':
		s.inString = true
	case c == '{' || c == '[':
		s.depth++
	case c == '}' || c == ']':
		s.depth--
	}
}
