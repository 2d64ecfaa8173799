package folders

import (
	"fmt"
	"io"
	"io/fs"
	"strings"

	"behest/internal/textdiff"
	"behest/internal/workspace"
)

// diff shows what a change does to the real folder. Where both sides changed a path, that starts from the person's version.
func (r row) diff() string {
	before := r.Before
	if r.Theirs != nil && r.State != workspace.Applied {
		before = *r.Theirs
	}
	after, err := r.content(r.After)
	if err != nil {
		return fmt.Sprintf("Its content cannot be read: %v\n", err)
	}
	old, err := r.content(before)
	if err != nil {
		return fmt.Sprintf("What it replaces cannot be read: %v\n", err)
	}
	return heading(before, r.After) + escaped(textdiff.Unified(r.name("a/", before), r.name("b/", r.After), old, after))
}

func (r row) name(side string, v workspace.Version) string {
	if v.Type == workspace.None {
		return textdiff.Absent
	}
	return side + r.Path
}

// content is what is compared of a version.
func (r row) content(v workspace.Version) ([]byte, error) {
	switch v.Type {
	case workspace.None, workspace.Folder:
		return nil, nil
	case workspace.Link:
		return []byte(v.Target + "\n"), nil
	case workspace.File, workspace.Commit, workspace.Value:
	}
	content, err := r.folder.record.Open(v)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(io.LimitReader(content, textdiff.MaxSize+1))
}

// heading says what a comparison of content does not show.
func heading(before, after workspace.Version) string {
	was, is := describe(before), describe(after)
	switch {
	case !onDisk(before) || !onDisk(after), was == is && after.Type != workspace.Link:
		return ""
	case before.Type == workspace.None:
		return "new " + is + "\n"
	case after.Type == workspace.None:
		return "deleted " + was + "\n"
	}
	return "old " + was + "\nnew " + is + "\n"
}

func describe(v workspace.Version) string {
	if v.Type == workspace.Link {
		return "symbolic link"
	}
	words := fmt.Sprintf("%s mode %03o", v.Type, v.Mode.Perm())
	if v.Mode&fs.ModeSetuid != 0 {
		words += ", setuid"
	}
	if v.Mode&fs.ModeSetgid != 0 {
		words += ", setgid"
	}
	return words
}

// escaped marks the bytes that are not UTF-8, which JSON cannot hold.
func escaped(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// onDisk is false for git's versions, which have no type or mode to speak of.
func onDisk(v workspace.Version) bool { return v.Type != workspace.Commit && v.Type != workspace.Value }
