// Package home knows the home folder: what it holds, and whether a server has it. Start at [Find].
package home

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"behest/internal/store/reserve"
)

// The files of a home.
const (
	Config    = "behest.yaml"
	Database  = "behest.db"
	MasterKey = "master.key"
	PublicKey = "ledger.pub"
	Token     = "token"
	Log       = "server.log"
	OldLog    = Log + ".old"
	Lock      = "server.lock"
	// Folders has the copies of sandboxes' folders, and the records of what runs changed in them.
	Folders = "folders"
	// Working says which runs the server is working on, so that the next can tell which were at a crash.
	Working = "server.work"
	// Tagged is there once the home has seen its database with tags, so that one without them is refused.
	Tagged = "rows.tagged"
	// Connectors holds the working folder of each stdio MCP server, which is all of the home that it sees.
	Connectors = "connectors"
	// Profiles holds the person's own profiles of coding agents, and Accepted the projects' tasks to which they have said yes.
	Profiles = "profiles"
	Accepted = "accepted"
	// Histories remembers which of a project's secrets are in its git history, so that each start reads only newer commits.
	Histories = "histories"
	// Reserve is disk space that is kept for a full disk.
	Reserve = "behest.reserve"
	// Restored is there from a restore until an owner unpauses, and holds the time of the backup.
	Restored = "restored"
	// Node is kept only by a home whose database is on PostgreSQL.
	Node    = "node.json"
	address = "server.json"
)

// own is all that Behest keeps in a home.
var own = []string{
	Config, Database, Database + "-wal", Database + "-shm", Reserve,
	MasterKey, PublicKey, Token, Log, OldLog, Lock, Working, Tagged, Restored, Connectors, Folders, Node, address,
	Profiles, Accepted, Histories,
}

// IsOwn reports whether a relative path is the home itself, or one of the files that Behest keeps there.
func IsOwn(path string) bool {
	path = filepath.Clean(path)
	return path == "." || slices.Contains(own, path)
}

// Hidden gives what no sandbox may see: the home, and what its own files lead to if they are links to somewhere else.
func (h Home) Hidden() []string {
	paths := []string{string(h)}
	for _, file := range own {
		// A server is shown its folder of Connectors by the name in the home, which a mask elsewhere would cover.
		if _, err := os.Readlink(h.Path(file)); err != nil || file == Connectors {
			continue
		}
		target, err := filepath.EvalSymlinks(h.Path(file))
		if err != nil {
			continue
		}
		outside := []string{target}
		if file == Database {
			// These are beside the link's target for as long as the database is open.
			outside = append(outside, target+"-wal", target+"-shm", reserve.Beside(target))
		}
		paths = append(paths, slices.DeleteFunc(outside, func(path string) bool { return !holdsData(path) })...)
	}
	return paths
}

// holdsData is false for a device, such as the /dev/null to which a log may lead, and which every sandbox needs.
func holdsData(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (info.Mode().IsRegular() || info.IsDir())
}

// Strangers lists the first few of the home's files that are not Behest's own.
func (h Home) Strangers() []string {
	const few = 10
	entries, _ := os.ReadDir(string(h)) // They are only for a message.
	var names []string
	for _, entry := range entries {
		if !IsOwn(entry.Name()) && len(names) < few {
			names = append(names, entry.Name())
		}
	}
	return names
}

// ErrTaken means that another server has the home.
var ErrTaken = errors.New("a server is already running in this home; `behest stop` ends it")

// Home is the absolute path of a home folder, which need not exist.
type Home string

// Find gives BEHEST_HOME, or else ~/.behest.
func Find() (Home, error) {
	user, err := os.UserHomeDir()
	if os.Getenv("BEHEST_HOME") == "" && err != nil {
		return "", errors.New("set BEHEST_HOME, since there is no home directory to keep .behest in")
	}
	dir, err := filepath.Abs(cmp.Or(os.Getenv("BEHEST_HOME"), filepath.Join(user, ".behest")))
	return Home(dir), err
}

// Path is that of one of the home's files.
func (h Home) Path(file string) string { return filepath.Join(string(h), file) }

// Create makes the folder, for its owner alone, if it is missing.
func (h Home) Create() error { return os.MkdirAll(string(h), 0o700) }

// Used reports whether the home has had a database. A first start writes the token and the
// public key only once that holds a ledger, and a node that joins a fleet may be given a token.
func (h Home) Used() bool {
	for _, file := range []string{Token, PublicKey} {
		if _, err := os.Lstat(h.Path(file)); err == nil {
			return true
		}
	}
	return false
}

// Write replaces a file whole and durably. Only the owner can read it. On a full disk it uses the reserve.
func (h Home) Write(file, text string) (err error) {
	// A running server takes back what the reserve has lent, and may do so just before the write.
	const tries = 3
	for range tries {
		reserve.For(h.Path(Database)).Lend(int64(len(text)))
		err = h.write(file, text)
		if !errors.Is(err, syscall.ENOSPC) {
			break
		}
	}
	return err
}

func (h Home) write(file, text string) error {
	f, err := os.CreateTemp(string(h), file+".*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	_, writeErr := f.WriteString(text + "\n")
	syncErr := f.Sync()
	closeErr := f.Close()
	if err := errors.Join(writeErr, syncErr, closeErr); err != nil {
		return err
	}
	return os.Rename(f.Name(), h.Path(file))
}

// Address is where a home's server listens, or last did.
type Address struct {
	URL string `json:"url"`
	// PID is zero unless the server is up, or was killed.
	PID int `json:"pid"`
}

// Address is zero if no server has run here.
func (h Home) Address() (a Address) {
	data, _ := os.ReadFile(h.Path(address))
	_ = json.Unmarshal(data, &a)
	return a
}

// Announce records the address.
func (h Home) Announce(a Address) error {
	data, _ := json.Marshal(a)
	return h.Write(address, string(data))
}

// Taken reports whether a server has the home. If none has, the port in
// [Home.Address] may now be a stranger's, and must not be sent a token.
func (h Home) Taken() bool {
	probe := flock.New(h.Path(Lock), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return !free && err == nil
}

// Take holds the home for this process, until release is called or the process dies.
func (h Home) Take() (release func() error, err error) {
	lock := flock.New(h.Path(Lock))
	for {
		if err := h.ForgetKilled(); err != nil {
			return nil, err
		}
		if locked, err := lock.TryLock(); locked || err != nil {
			return lock.Close, err
		}
		time.Sleep(time.Millisecond) // Someone was only looking, or has just taken it.
	}
}

// ForgetKilled withdraws a killed server's announcement before the home looks
// taken again, so that no command sends a token to the port that it has left.
func (h Home) ForgetKilled() error {
	probe := flock.New(h.Path(Lock))
	defer probe.Close()
	free, err := probe.TryRLock()
	if err != nil {
		return err
	}
	if !free {
		return ErrTaken
	}
	if last := h.Address(); last.PID != 0 {
		return h.Announce(Address{URL: last.URL})
	}
	return nil
}
