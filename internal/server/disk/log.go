package disk

import (
	"errors"
	"io"
	"os"

	"behest/internal/server/home"
)

// MaxLog is the size past which the home's log is set aside.
const MaxLog = 16 << 20

// shortenLog sets the log aside once it is long. The server and its children append to
// the file that they were started with, so it is copied and cut rather than renamed.
func shortenLog(h home.Home) error {
	path := h.Path(home.Log)
	info, err := os.Stat(path)
	if err != nil || info.Size() <= MaxLog {
		return nil //nolint:nilerr // A server that no command started has no such file.
	}
	// It is cut even if there is no room for the copy.
	return errors.Join(copyEnd(path, info.Size(), h.Path(home.OldLog)), os.Truncate(path, 0))
}

// copyEnd copies the last [MaxLog] bytes of a file of a size.
func copyEnd(path string, size int64, to string) error {
	log, err := os.Open(path)
	if err != nil {
		return err
	}
	defer log.Close()
	old, err := os.OpenFile(to, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(old, io.NewSectionReader(log, size-MaxLog, MaxLog))
	return errors.Join(err, old.Close())
}
