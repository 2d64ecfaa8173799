package workspace

import (
	"io/fs"
	"slices"
	"strings"
)

// Kind is what a change does.
type Kind string

// The kinds of change. The Path of a Branch or a Setting lies under its repository's ".git".
const (
	Add     Kind = "add"
	Edit    Kind = "edit"
	Delete  Kind = "delete"
	Branch  Kind = "branch"
	Setting Kind = "setting"
)

// State is how far a change has come.
type State string

// The states of a change. Ready and Held ones wait.
const (
	Ready    State = "ready"
	Held     State = "held"
	Applied  State = "applied"
	Declined State = "declined"
	Undone   State = "undone"
)

// Type is what is at a path.
type Type string

// The types of version. A Commit is a Branch's, and a Value is a Setting's.
const (
	None   Type = ""
	File   Type = "file"
	Folder Type = "folder"
	Link   Type = "link"
	Commit Type = "commit"
	Value  Type = "value"
)

// Version is what one path holds at one time. The zero Version is nothing.
type Version struct {
	Type Type
	// Mode has the permissions, and the setuid, setgid and sticky bits.
	Mode fs.FileMode
	Size int64
	// Digest is the SHA-256 of the content, in hex. It is empty for a file that both sides replaced before it was read.
	Digest string
	// Target is where a link leads, a commit's id, or a setting's value.
	Target string
	// Time is when it was last modified, in nanoseconds since 1970.
	Time     int64
	UID, GID uint32
}

// Same reports whether two versions are alike but for their times and owners. It also overlooks the permissions that an agent
// cannot take from a file's owner: to read a file, and to use a folder.
func (v Version) Same(w Version) bool {
	return v.Type == w.Type && v.usableMode() == w.usableMode() && v.Size == w.Size && v.Digest == w.Digest && v.Target == w.Target
}

func (v Version) usableMode() fs.FileMode {
	switch v.Type {
	case File:
		return v.Mode | 0o400
	case Folder:
		return v.Mode | 0o700
	default:
		return 0
	}
}

// Code names a reason for which a change is held.
type Code string

// The reasons that this package gives. A caller of [Record.Hold] may give others.
const (
	Asked       Code = "ask"
	ControlFile Code = "control"
	Protected   Code = "protected"
	Repository  Code = "repository"
	LinkOut     Code = "link"
	SetID       Code = "setuid"
	OutsideOnly Code = "only"
	Hidden      Code = "hidden"
	Conflict    Code = "conflict"
	NotEmpty    Code = "not-empty"
	InUse       Code = "in-use"
	OverLimit   Code = "limit"
	OverDisk    Code = "disk"
	Stale       Code = "stale"
	Failed      Code = "failed"
)

// Reason is why a change is held. The zero Reason holds nothing.
type Reason struct {
	Code Code
	// Words follow the path, for a person: "is a control file".
	Words string
}

// Change is what a run did to one path.
type Change struct {
	// Path is relative to [Record.Root], with slashes. It and a link's Target may hold any bytes, which JSON would not keep.
	Path  string
	Kind  Kind
	State State
	// Before is what the agent started from. Once the change is applied, it is what Undo puts back.
	Before, After Version
	// Theirs is the person's version, when both changed the path. The content of Before may then be unknown.
	Theirs *Version
	Why    Reason
	// Summary is a few words on a Branch or a Setting, such as "2 commits on main".
	Summary string
}

func (c Change) waits() bool {
	return c.State == Ready || c.State == Held
}

func (c Change) ofGit() bool {
	return c.Kind == Branch || c.Kind == Setting
}

func (c Change) held(why Reason) Change {
	c.State = Held
	c.Why = why
	return c
}

func kindOf(before, after Version) Kind {
	switch {
	case after.Type == None:
		return Delete
	case before.Type == None:
		return Add
	default:
		return Edit
	}
}

func (c Change) versions() []Version {
	if c.Theirs == nil {
		return []Version{c.Before, c.After}
	}
	return []Version{c.Before, c.After, *c.Theirs}
}

// expected is what the real folder held when c was last looked at.
func (c Change) expected() Version {
	if c.Theirs != nil {
		return *c.Theirs
	}
	return c.Before
}

func byPath(a, b Change) int {
	return strings.Compare(a.Path, b.Path)
}

// inOrder sorts changes so that each can be made after those before it: removals from the inside out, and then the rest from
// the outside in. target gives the version that a change is to leave.
func inOrder(changes []Change, target func(Change) Version) []Change {
	var removals, rest []Change
	for _, c := range slices.SortedStableFunc(slices.Values(changes), byPath) {
		if target(c).Type == None {
			removals = append(removals, c)
		} else {
			rest = append(rest, c)
		}
	}
	slices.Reverse(removals)
	return append(removals, rest...)
}

// splitGit parts the changes to files from those to repositories.
func splitGit(changes []Change) (files, git []Change) {
	for _, c := range changes {
		if c.ofGit() {
			git = append(git, c)
		} else {
			files = append(files, c)
		}
	}
	return files, git
}

func sorted(changes []Change) []Change {
	slices.SortStableFunc(changes, byPath)
	return changes
}
