package load

import (
	"maps"
	"slices"
	"strings"

	"behest/internal/record/entry"
)

// scrutiny says which misreadings a reader refuses. A home may hold files that an earlier release took with some in them.
type scrutiny int

const (
	// refuseAll is for a file that someone hands in now.
	refuseAll scrutiny = iota
	// refuseDecisive is for a stored file that is to decide new calls. It lets a misreading in prose pass.
	refuseDecisive
	// refuseNone reads a file as it was read when it was stored.
	refuseNone
)

func (s scrutiny) refuses(m misreading) bool {
	return s == refuseAll || s == refuseDecisive && !m.inProse
}

// parse reads a task that a step starts as it was read when its root was issued, so that the tree replays.
func (g *grants) parse(text []byte) *node {
	if g.started {
		g.scrutiny = refuseNone
	}
	return g.reader.parse(text)
}

// Misread lists the places where a stored YAML file decides something else than it seems to.
func Misread(path string, text []byte) Problems {
	r := &reader{path: path, scrutiny: refuseDecisive}
	r.parse(text)
	return r.problems.tidy()
}

// MisreadTask is [Misread] for a task, with the tasks and the files of Acts that it refers to.
func MisreadTask(task File) Problems {
	found := Misread(task.Path, task.Text)
	for _, path := range slices.Sorted(maps.Keys(task.Others)) {
		if !isProgram(path, task.Others[path]) {
			found = append(found, Misread(path, task.Others[path])...)
		}
	}
	return found.tidy()
}

// isProgram tells a program from a task or a file of Acts. If it is YAML at all, it is no map of names:
// `echo Result: done` has a key of several words.
func isProgram(path string, text []byte) bool {
	lenient := &reader{path: path, scrutiny: refuseNone}
	root := lenient.parse(text)
	return !root.isMap() || slices.ContainsFunc(root.keys, func(key string) bool { return strings.Contains(key, " ") })
}

// TaskOf gives the files that a run was issued from.
func TaskOf(issued *entry.Issued) File {
	return File{Path: issued.File, Text: []byte(issued.Source), Others: issued.Files}
}
