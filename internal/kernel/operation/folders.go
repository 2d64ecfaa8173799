package operation

import (
	"sync"

	"behest/internal/kernel/schema"
)

// The operations by which a real folder is changed for a sandbox that has a copy of it. Only Behest
// calls them. No connector offers them, so no permit or pattern names them.
const (
	Apply = "files.apply"
	Undo  = "files.undo"
)

// The arguments of both.
const (
	// FolderArg is a `write` folder, and PathsArg lists what changes in it.
	FolderArg = "folder"
	PathsArg  = "paths"
	// DeletedArg and HeldArg list those of the paths that go, and those that only a person may change.
	DeletedArg = "deleted"
	HeldArg    = "held"
	// DigestArg identifies the versions that the paths get.
	DigestArg = "digest"
)

// OnFolder reports whether an operation is [Apply] or [Undo].
func OnFolder(name string) bool { return name == Apply || name == Undo }

// FolderSpec gives the spec of [Apply] or [Undo], whose version is its name. It gives nil for any other name.
func FolderSpec(name string) *Spec {
	if !OnFolder(name) {
		return nil
	}
	return &Spec{Name: name, Version: name, Traits: Traits{Effect: Reversible}, Input: folderInput()}
}

var folderInput = sync.OnceValue(func() *schema.Schema {
	text := map[string]any{"type": "string"}
	texts := map[string]any{"type": "array", "items": text}
	input, _ := schema.New(map[string]any{ // It is a constant, and a test compiles it.
		"type":                 "object",
		"additionalProperties": false,
		"properties":           map[string]any{FolderArg: text, PathsArg: texts, DeletedArg: texts, HeldArg: texts, DigestArg: text},
	})
	return input
})
