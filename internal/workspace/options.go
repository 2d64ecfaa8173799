package workspace

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
)

// The most that a folder may hold, unless [Options] say otherwise.
const (
	DefaultMaxFiles = 500_000
	DefaultMaxBytes = 20 << 30
)

// namesPerFile times MaxFiles bounds the bytes of the paths that a run changes, with the targets of its links.
const namesPerFile = 128

// Rules say what is copied and what is held. Patterns are doublestar's, relative to the folder, and one that names a folder
// covers all in it. As in .gitignore, a Hide, Private or Control pattern with no slash matches at any depth.
type Rules struct {
	// Hide is not copied. Private is copied, and never comes back. A change outside Only, if it has any pattern, is held.
	Hide, Private, Only []string
	// Control has the operator's patterns, beside those in control.txt.
	Control []string
	// Protected has relative paths whose changes are held: the run's own task, and what it refers to.
	Protected []string
	// Skip has relative paths that are neither copied nor looked at. The copy has an empty mount point of the same type at each.
	Skip []string
	// Ask holds everything.
	Ask bool
}

// Options say what [Open] copies, and where to.
type Options struct {
	// Real is a folder, or one file.
	Real string
	// Dir is this copy's own folder, which is kept between runs.
	Dir    string
	Rules  Rules
	Record *Record
	// KeepPrivate keeps what earlier runs left in private folders. Otherwise they are made anew from the real ones.
	KeepPrivate bool
	// Resume says that the same run goes on, so nothing of the agent's is reset. Otherwise, and if another Record has used Dir
	// since, the copy is made equal to the real folder, with the changes that wait in Record on top.
	Resume bool
	// TakeUp says that no process is about to start, so a hidden file that git has come to hold is no reason to refuse the copy.
	TakeUp bool
	// MaxGrowth is how many bytes the run may add to the real folder unasked. Zero means half of what is free there, or 1 GiB if that is more.
	MaxGrowth int64
	// MaxFiles and MaxBytes bound the folder, and what a run adds to it. Zero means the default.
	MaxFiles int
	MaxBytes int64
}

// Mount is a folder or a file that a sandbox shows at Target.
type Mount struct {
	Source, Target string
	Writable       bool
}

// Depth is how hard [Copy.Sync] looks.
type Depth int

const (
	// Quiet takes only files that have been still for a moment and are not open for writing. News tells when to try the rest.
	Quiet Depth = iota
	// Now takes all that is known to have changed by the moment of the call.
	Now
	// Full walks both sides.
	Full
)

// Part is one entry at the top of a folder, with all that is in it.
type Part struct {
	Path  string
	Files int
	Bytes int64
}

// TooLarge refuses a folder before any of it is copied.
type TooLarge struct {
	Real string
	// Limit is what the folder is past, in words.
	Limit string
	// Largest has the largest parts, as far as they were counted.
	Largest []Part
}

func (e *TooLarge) Error() string {
	parts := make([]string, len(e.Largest))
	for i, p := range e.Largest {
		parts[i] = fmt.Sprintf("%q (%s files, %s)", p.Path, humanize.Comma(int64(p.Files)), humanize.IBytes(uint64(p.Bytes)))
	}
	return fmt.Sprintf("%s is too large to copy: it holds more than %s. Its largest parts have at least: %s. "+
		"Under `sandbox`, leave a part out with `hide`, show it read-only with `read`, or give the real one with `direct`",
		e.Real, e.Limit, strings.Join(parts, ", "))
}
