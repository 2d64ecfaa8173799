package repo

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// listRefs prints a line "VALUE NAME" for HEAD, for each ref and for each stash.
const listRefs = `set -e
h=$(git symbolic-ref -q HEAD || git rev-parse --verify HEAD)
printf '%s HEAD\n' "$h"
git for-each-ref --format='%(if)%(symref)%(then)%(symref)%(else)%(objectname)%(end) %(refname)'
git rev-list -g refs/stash -- 2>/dev/null | sed 's/$/ stash/'
`

// refs has the value of HEAD and of each ref: an object's id, or "ref: " and another's name.
type refs map[string]string

// listing is what listRefs printed.
type listing struct {
	refs    refs
	stashes []string
}

// parseRefs reads what listRefs printed. idSize is the length of an id in hex. It keeps only names and values that git would take.
func parseRefs(out string, idSize int) (listing, error) {
	l := listing{refs: refs{}}
	for line := range strings.Lines(out) {
		value, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		switch {
		case validRef(value):
			value = symbolic + value
		case !isID(value) || len(value) != idSize || strings.Trim(value, "0") == "":
			continue
		}
		switch {
		case name == "stash" && isID(value):
			l.stashes = append(l.stashes, value)
		case name == head || validRef(name):
			l.refs[name] = value
		}
	}
	if at := l.refs[head]; !isID(at) && !strings.HasPrefix(at, symbolic+branchPrefix) {
		return listing{}, errors.New("its HEAD is neither a branch nor a commit")
	}
	return l, nil
}

func isID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

// validRef follows git-check-ref-format, and also wants a name that can be printed.
func validRef(name string) bool {
	forbidden := func(r rune) bool { return !unicode.IsGraphic(r) || strings.ContainsRune(" ~^:?*[\\", r) }
	if !strings.HasPrefix(name, "refs/") || len(name) > 1024 || !utf8.ValidString(name) || strings.ContainsFunc(name, forbidden) {
		return false
	}
	if strings.Contains(name, "..") || strings.Contains(name, "@{") || strings.HasSuffix(name, ".") {
		return false
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") {
			return false
		}
	}
	return true
}

// branch gives the ref that HEAD names, or "" if it is detached.
func (r refs) branch() string {
	if isID(r[head]) {
		return ""
	}
	return strings.TrimPrefix(r[head], symbolic)
}

// resolve gives the id that a value leads to, or "" for a branch that has no commit yet.
func (r refs) resolve(value string) string {
	const mostSteps = 5
	for range mostSteps {
		name, named := strings.CutPrefix(value, symbolic)
		if !named {
			return value
		}
		value = r[name]
	}
	return ""
}

func (r refs) checkedOut() string { return r.resolve(r[head]) }

// set takes "" for no value.
func (r refs) set(name, value string) {
	if value == "" {
		delete(r, name)
		return
	}
	r[name] = value
}

// ids has the ids of the refs whose names begin with one of the prefixes.
func (r refs) ids(prefixes ...string) []string {
	var ids []string
	for name, value := range r {
		if isID(value) && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			ids = append(ids, value)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// history has the tips of the person's history. Parked commits are not part of it, since their paths may be held.
func (r refs) history() []string { return r.ids(head, branchPrefix, tagPrefix, remotePrefix) }

// namesOf gives each name that any of the sets has, in order.
func namesOf(sets ...map[string]string) []string {
	var names []string
	for _, set := range sets {
		names = slices.AppendSeq(names, maps.Keys(set))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// revisions is input for rev-list: all that the tips reach, and the others do not.
func revisions(tips []string, others ...[]string) string {
	var b strings.Builder
	for _, id := range tips {
		b.WriteString(id + "\n")
	}
	for _, id := range slices.Concat(others...) {
		if isID(id) {
			b.WriteString("^" + id + "\n")
		}
	}
	return b.String()
}

func setOf(names []string) map[string]string {
	set := map[string]string{}
	for _, name := range names {
		set[name] = name
	}
	return set
}
