package folders

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	leasePrefix = "agent-"
	// leaseGrace is how long a supervisor has to take a lease up.
	leaseGrace = 30 * time.Second
)

// newLease makes a file that the supervisor of an agent outside the server locks, and then writes a byte to. The lock shows
// that the agent may be at work in the run's copies, also to the next server, and goes when the supervisor dies.
func (s *session) newLease() (string, error) {
	lease, err := os.CreateTemp(s.dir, leasePrefix)
	if err != nil {
		return "", err
	}
	return lease.Name(), lease.Close()
}

// leased removes the leases that have ended, and reports whether any is left. One that is yet to be taken up has grace for that.
func (s *session) leased(grace time.Duration) bool {
	left := false
	for _, name := range namesIn(s.dir) {
		if strings.HasPrefix(name, leasePrefix) && !removeIfEnded(filepath.Join(s.dir, name), grace) {
			left = true
		}
	}
	return left
}

// removeIfEnded removes a lease while it holds the lock, so that no supervisor can take it up too late.
func removeIfEnded(path string, grace time.Duration) bool {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, _ := lock.TryLock()
	if !free {
		return false
	}
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 && time.Since(info.ModTime()) < grace {
		return false
	}
	return os.Remove(path) == nil
}
