// Package permit reads the parts of a file that say what may be done: permits and their constraints, budgets,
// policy and sandboxes. Tasks and behest.yaml both have them. Start at [NewReader] and [Reader.Permits].
package permit

import (
	"slices"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/work"
	"behest/internal/load/syntax"
)

// The built-in connectors of which a permit must know.
const (
	// Files has arguments that are paths, which the gate makes absolute.
	Files = "files"
	// Memory holds what agents wrote, so no `from` can rest on it.
	Memory = "memory"
)

// Home is what a permit needs to know of behest.yaml.
type Home interface {
	HasConnector(name string) bool
	ConnectorNames() []string
	// Meters lists all that a call may be charged to.
	Meters() []string
	Domains() []string
	// UserHome is the folder for which ~ stands.
	UserHome() string
}

// Holder is what a grant is written for.
type Holder int

const (
	// Run is a task, or what is added to or handed on from its grant. Its permits are pinned
	// to the operations that they match, and may have lifetimes of their own.
	Run Holder = iota
	// Act is one invocation of an Act. Its permits are pinned, and last as long as the invocation.
	Act
	// Operator is behest.yaml. Its globs are not expanded, and it stays in force while a connector is down.
	Operator
)

// Names holds those of a task that its permits may refer to.
type Names struct {
	Acts    []string
	Steps   []string
	Signals []string
	// AnyAct lets via name any Act, where the task is not at hand.
	AnyAct bool
}

// Options say what a [Reader] reads, and what it checks that against.
type Options struct {
	Holder Holder
	Home   Home
	// Catalog is nil when only the form of a file is checked.
	Catalog Catalog
	// Now is the time from which a date counts.
	Now   time.Time
	Names Names
}

// Reader reads one grant, and checks it against the operations that exist.
type Reader struct {
	file    *syntax.Reader
	holder  Holder
	home    Home
	catalog Catalog
	now     time.Time
	names   Names
	sources []Source
	// advice is charged for finding warnings. Once it has run out, some go unsaid.
	advice *work.Budget
}

// NewReader gives a reader that notes its problems in file.
func NewReader(file *syntax.Reader, o Options) *Reader {
	o.Names.Signals = slices.Clip(o.Names.Signals)
	advice := work.Standard("looking for warnings")
	return &Reader{file: file, holder: o.Holder, home: o.Home, catalog: o.Catalog, now: o.Now, names: o.Names, advice: advice}
}

// Source is a `from`, with the operation that it reads.
type Source struct {
	At *syntax.Node
	Op string
}

// Sources lists each `from` that has been read.
func (r *Reader) Sources() []Source { return r.sources }

// Signals lists those of [Names], and those that start or end a permit that has been read.
func (r *Reader) Signals() []string { return r.names.Signals }

// callScope is for a condition on a call.
func (r *Reader) callScope() syntax.Scope {
	return syntax.Scope(decision.Variables).With("input", append([]string{}, r.file.InputScope()["input"]...))
}
