// Package sandbox confines a child process with bubblewrap and seccomp. Start at [Run].
//
// The child sees the system's programs and public settings, what its [Spec] names, and nothing else: no home folder,
// no inherited variable or descriptor, no network but its own loopback. Brokers take a wider [Reach].
// A watcher outside holds it to its totals, with a cgroup where one is delegated.
// It needs Linux 5.14 on amd64 or arm64; elsewhere the package builds and every run is [Unavailable].
package sandbox

import (
	"errors"
	"io"
	"os"
	"time"
)

// Where things are inside a sandbox.
const (
	FilesDir       = ownDir + "/files"
	SocketPath     = ownDir + "/bridge.sock"
	ForwardAddress = "127.0.0.1:7421"
	HomeDir        = ownDir + "/home"
	DefaultPath    = "/usr/local/bin:/usr/bin:/bin"

	ownDir = "/behest"
)

// DefaultProcesses is what a zero stands for in [Limits].
const DefaultProcesses = 1024

// The limits that end a run, beside the totals of [ErrTotal].
var (
	ErrTime   = errors.New("the program ran out of time")
	ErrOutput = errors.New("the program wrote more output than it may")
)

// Limits bound one run. Memory, Disk and CPU are totals of an [Enclosed] child, and a zero there follows the size of the machine.
type Limits struct {
	// Time is by the wall clock. Zero is no limit.
	Time time.Duration
	// Memory is the bytes of all processes, their shared memory, and /tmp, /dev/shm and HOME. A broker's own are not counted.
	Memory int64
	// Disk is the bytes in those three folders, and those added to Write and to writable Mounts.
	Disk int64
	// CPU is the time of all processes, ended ones included.
	CPU time.Duration
	// Output is the bytes of Stdout and Stderr together. Zero is no limit.
	Output int64
	// Processes counts threads too.
	Processes int
}

// Reach is how much of the host a child has, beside what its [Spec] names.
type Reach int

const (
	// Enclosed is the system's programs, and nothing else.
	Enclosed Reach = iota
	// Network is those, with the host's network and its settings for names. It has no unix sockets.
	Network
	// Host is the host's network, and all of the account's files but Hide. Write names the folders
	// inside Hide that are shown all the same. The child sees no process outside, and has no Limits but Time and Output.
	Host
)

// A Mount shows a host folder or file at another path.
type Mount struct {
	// Source may lie inside Hide. A Target of [HomeDir] takes the place of the scratch HOME.
	Source, Target string
	Writable       bool
}

// Spec is a command and all that it may reach.
type Spec struct {
	// Command is looked up on the PATH inside. One that cannot be started exits with 127.
	Command []string
	// Self makes Command the arguments of this same program, even if its file has been replaced since it started.
	Self  bool
	Reach Reach
	// Inherit become the child's descriptors 3 and up. Run closes them.
	Inherit []*os.File
	// Dir is a path inside. The default is a fresh, empty folder.
	Dir string
	// Env adds to or replaces PATH, HOME, TMPDIR, LANG and, on a terminal, the person's variables for that and the locale.
	// It appears on no command line.
	Env map[string]string
	// Read and Write are absolute host folders or files, visible at the same paths. Of two that
	// nest, the inner one decides; a path in both is writable. A unix socket in one of them can
	// be connected to, even under Read, unless it is in Hide.
	Read, Write []string
	// Mounts nest with Read and Write as those do with each other, and take the place of one at the same path.
	// A mount point that is missing in a writable Mount is made there. One that is reached by a link is refused.
	Mounts []Mount
	// Hide is host paths that must not be visible by any name. A Read or Write at or inside one
	// is refused; one that lies inside a Read or Write is masked.
	Hide []string
	// Files are read-only and executable, at these relative paths under FilesDir.
	Files map[string][]byte
	// Socket is a host unix socket, visible at SocketPath.
	Socket string
	// Forward relays TCP at ForwardAddress to Socket.
	Forward bool
	// Ports are those of the child's web servers, which the host's loopback relays HTTP to. One that is taken is an error.
	Ports []int

	// The child gets pipes, never these themselves. Run does not wait for a Read of Stdin to
	// return, but does wait for every Write. A nil Stdin is empty; a nil writer discards.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal says that Stdin and Stdout are the user's terminal, and Stdin an *os.File or a *tty.Terminal.
	// The child gets a terminal of its own, to which its standard error goes too. See package tty for what it can draw.
	Terminal bool

	Limits
}

// Unavailable says that this machine gives no sandbox, and that nothing ran.
type Unavailable struct {
	Reason string // What was seen.
	Fix    string // What the operator can do about it.
	// Temporary is set by a probe that was cut short, or found the machine short of something. Another may succeed.
	Temporary bool
}

func (u *Unavailable) Error() string { return "no sandbox: " + u.Reason + "; " + u.Fix }

// NameFiles are the host's settings for looking up names. A child of [Network] has them as they were when it started.
var NameFiles = []string{"/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf"}

func closeAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}
