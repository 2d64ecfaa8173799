package process

import (
	"errors"
	"os"

	"github.com/gofrs/flock"
)

// TakeLease keeps a run's copies from every other run until release is called, or this process dies.
// The server made the file, and removes it once it is not locked.
func TakeLease(path string) (release func(), err error) {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	if err := lock.RLock(); err != nil {
		return nil, err
	}
	release = func() { _ = lock.Close() }
	// This fails if the server has given up on the lease meanwhile.
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		release()
		return nil, err
	}
	_, err = file.WriteString("\n")
	if err := errors.Join(err, file.Close()); err != nil {
		release()
		return nil, err
	}
	return release, nil
}
