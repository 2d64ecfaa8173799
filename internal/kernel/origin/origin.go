// Package origin records where values came from. A [Set] says it for a whole
// value; a [Label] says it part by part.
package origin

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Class is one kind of source.
type Class uint8

// The classes.
const (
	Person Class = iota
	Policy
	Trusted
	Model
	External
	Unsigned
	Credential
	Inferred
)

// Names holds each class's name, indexed by class.
var Names = [...]string{"person", "policy", "trusted", "model", "external", "unsigned", "credential", "inferred"}

// Set holds, for each class, the entry of the tree that a value of that class came
// from, or 0 if the class is absent. Of several it keeps the oldest, so no value passes for fresher than it is.
type Set [len(Names)]int64

// Of is the set with one class.
func Of(c Class, entry int64) (s Set) {
	s[c] = entry
	return s
}

// Union has the classes of both sets.
func (s Set) Union(other Set) Set {
	for c, entry := range other {
		if s[c] == 0 || (entry != 0 && entry < s[c]) {
			s[c] = entry
		}
	}
	return s
}

// Named is the set of some classes, all from one entry.
func Named(entry int64, names ...string) (s Set) {
	for c, name := range Names {
		if slices.Contains(names, name) {
			s[c] = entry
		}
	}
	return s
}

// Classes names the classes in s.
func (s Set) Classes() []string {
	names := []string{}
	for c, entry := range s {
		if entry != 0 {
			names = append(names, Names[c])
		}
	}
	return names
}

// Only reports whether s has some class, and none but the named ones.
func (s Set) Only(names []string) bool {
	for c, entry := range s {
		if entry != 0 && !slices.Contains(names, Names[c]) {
			return false
		}
	}
	return s != Set{}
}

// MarshalJSON writes an object from class to entry.
func (s Set) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for c, entry := range s {
		if entry != 0 {
			if len(out) > 1 {
				out = append(out, ',')
			}
			out = fmt.Appendf(out, `"%s":%d`, Names[c], entry)
		}
	}
	return append(out, '}'), nil
}

// UnmarshalJSON refuses a class that it does not know, since dropping one would launder a value.
func (s *Set) UnmarshalJSON(data []byte) error {
	// Most sets have one class, and a payload has many sets.
	if name, entry, ok := strings.Cut(strings.TrimPrefix(string(data), `{"`), `":`); ok {
		n, err := strconv.ParseInt(strings.TrimSuffix(entry, "}"), 10, 64)
		c := slices.Index(Names[:], name)
		if err == nil && c >= 0 {
			s[c] = n
			return nil
		}
	}
	var entries map[string]int64
	if err := json.Unmarshal(data, &entries); err != nil {
		return err
	}
	for name, entry := range entries {
		c := slices.Index(Names[:], name)
		if c < 0 {
			return fmt.Errorf("unknown origin %q", name)
		}
		s[c] = entry
	}
	return nil
}
