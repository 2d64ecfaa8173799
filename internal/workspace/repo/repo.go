// Package repo gives each git repository in an agent's copy a .git of its own, and brings the agent's commits back as objects.
// Start at [OpenCopy], [Copy.Sync] and [Record.Apply].
//
// Three repositories take part, and each has its law:
//
//   - The real one is the person's, but an earlier agent may have written in it. Git runs there as its owner, by plumbing that
//     starts no other program, and only Apply and Undo change it.
//   - The inner one is the agent's, and is hostile. Git runs there only in a sandbox, and what it prints is a claim.
//   - The quarantine is the Record's. It holds the agent's objects once they are checked, and all is judged from those.
package repo

import (
	"path"
	"strings"
)

// Limits of what comes back from one repository in one run.
const (
	// MaxRepositories is how many repositories in one folder get a .git inside.
	MaxRepositories = 256
	// MaxRefs is how many changed branches, tags and stashes come back at once.
	MaxRefs = 1000
	// MaxApplied is how many refs are changed without a person.
	MaxApplied = 2000
	// MaxPackBytes is the size of all the agent's objects, packed.
	MaxPackBytes = 2 << 30
	// MaxPaths is how many paths the commits that come back at once may change, each counted once for each commit.
	MaxPaths = 1_000_000
)

// limits are the constants above, in a form that a test can lower.
type limits struct {
	repositories, refs, applied, paths int
	packBytes                          int64
}

var defaultLimits = limits{repositories: MaxRepositories, refs: MaxRefs, applied: MaxApplied, paths: MaxPaths, packBytes: MaxPackBytes}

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

// Code names a reason for which a change is held.
type Code string

// The reasons that this package gives.
const (
	Asked     Code = "ask"
	Control   Code = "control"
	HeldPath  Code = "held-path"
	Conflict  Code = "conflict"
	Rewrite   Code = "rewrite"
	InUse     Code = "in-use"
	OverLimit Code = "limit"
	Stale     Code = "stale"
	Failed    Code = "failed"
)

// Reason is why a change is held. The zero Reason holds nothing.
type Reason struct {
	Code Code
	// Words follow the change's path, for a person.
	Words string
}

// Change is what a run did to one ref, hook or configuration file.
type Change struct {
	// Repo is the repository's work tree, relative to the folder. The top is "".
	Repo string
	// Name is "HEAD", a full ref, "config", or "hooks/" and a hook's name.
	Name  string
	State State
	// Before and After are an object's id, "ref: " and a branch, or the digest of a setting's text. Nothing is "".
	Before, After string
	// Theirs is the person's value, if Moved says that they changed the same thing.
	Theirs  string
	Moved   bool
	Why     Reason
	Summary string

	// Commit is what After leads to, for a ref.
	Commit string
	// Paths are those that the new commits change, relative to the folder, for as long as the change waits.
	Paths []string
	// Park is the ref under refs/behest/ at which the commits wait if the change is held.
	Park string
	// Leaves says that a switch of HEAD brings files that are not the run's own work.
	Leaves bool
	// Diverged says that the person's branch has commits that the agent's lacks, so that only a merge can take it.
	Diverged bool
	// Unchecked says that nothing of the change was received, so that nobody can apply it.
	Unchecked bool
}

// Path is where the change lies in the folder.
func (c Change) Path() string { return path.Join(c.Repo, ".git", c.Name) }

// IsSetting reports whether the change is to a hook or to the configuration.
func (c Change) IsSetting() bool { return isSetting(c.Name) }

func (c Change) waits() bool { return c.State == Ready || c.State == Held }

func (c Change) held(code Code, words string) Change {
	c.State = Held
	c.Why = Reason{Code: code, Words: words}
	return c
}

const (
	head       = "HEAD"
	configName = "config"
	hookPrefix = "hooks/"

	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
	remotePrefix = "refs/remotes/"
	notePrefix   = "refs/notes/"
	parkPrefix   = "refs/behest/"
	stashRef     = "refs/stash"

	// symbolic begins the value of a ref that names another.
	symbolic = "ref: "
)

func isSetting(name string) bool { return name == configName || strings.HasPrefix(name, hookPrefix) }

func isBranch(name string) bool { return strings.HasPrefix(name, branchPrefix) }

func isParked(name string) bool { return strings.HasPrefix(name, parkPrefix) }

// shortName is a ref, or a value, as a person would say it.
func shortName(name string) string {
	if isID(name) {
		return name[:12]
	}
	name = strings.TrimPrefix(name, symbolic)
	return strings.TrimPrefix(strings.TrimPrefix(name, branchPrefix), tagPrefix)
}
