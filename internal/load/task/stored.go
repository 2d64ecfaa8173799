package task

import (
	"maps"
	"slices"
	"strings"

	"behest/internal/load/source"
	"behest/internal/load/syntax"
	"behest/internal/record/entry"
)

// FileOf gives the files that a run was issued from.
func FileOf(issued *entry.Issued) source.File {
	return source.File{Path: issued.File, Text: []byte(issued.Source), Others: issued.Files}
}

// Misread is [syntax.Misread] for a stored task, with the tasks and the files of Acts that it refers to.
func Misread(file source.File) syntax.Problems {
	found := syntax.Misread(file.Path, file.Text)
	for _, path := range slices.Sorted(maps.Keys(file.Others)) {
		if !isProgram(path, file.Others[path]) {
			found = append(found, syntax.Misread(path, file.Others[path])...)
		}
	}
	return found.Tidy()
}

// isProgram tells a program from a task or a file of Acts. If it is YAML at all, it is no map of names:
// `echo Result: done` has a key of several words.
func isProgram(path string, text []byte) bool {
	root := syntax.NewReader(syntax.Options{Path: path, Scrutiny: syntax.RefuseNone}).Parse(text)
	return !root.IsMap() || slices.ContainsFunc(root.Keys, func(key string) bool { return strings.Contains(key, " ") })
}
