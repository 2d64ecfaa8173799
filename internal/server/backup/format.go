// Package backup copies a home on SQLite into one file and back, and rewrites its database without the free space.
// It works on the home's files, so the master key never crosses the API. Start at [Write], [Restore] and [Compact].
//
// A backup is the database, then a manifest in JSON with the home's other files, then a trailer: the manifest's
// length in eight bytes, the SHA-256 of all before that digest, and a line that names the format.
// The database comes first so that it is written once, straight into the backup.
package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

const (
	formatLine  = "\nbehest backup 1\n"
	lengthSize  = 8
	trailerSize = int64(lengthSize + sha256.Size + len(formatLine))
	// maxManifest bounds the home's other files together, as the manifest holds them.
	maxManifest = 64 << 20
)

var (
	errNoBackup = errors.New("it is cut short, or is no backup of Behest's")
	errAltered  = errors.New("it has been altered or damaged")
)

// manifest is all of a backup but the database.
type manifest struct {
	At time.Time `json:"at"`
	// Files are named by their paths in the home, with slashes.
	Files map[string][]byte `json:"files"`
}

// finish makes a backup of a file that holds a database, and is open for reading and appending.
func finish(file io.ReadWriter, m manifest) error {
	tail, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if len(tail) > maxManifest {
		return fmt.Errorf("the files that the home's settings refer to take more than %d MiB of a backup", maxManifest>>20)
	}
	tail = binary.BigEndian.AppendUint64(tail, uint64(len(tail)))
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return err
	}
	sum.Write(tail)
	_, err = file.Write(append(sum.Sum(tail), formatLine...))
	return err
}

// unpack copies out a backup's database. What it has written can be believed only if it gives no error.
func unpack(file io.ReaderAt, size int64, database io.Writer) (manifest, error) {
	if size < trailerSize {
		return manifest{}, errNoBackup
	}
	trailer := make([]byte, trailerSize)
	if _, err := file.ReadAt(trailer, size-trailerSize); err != nil {
		return manifest{}, err
	}
	length, digest := trailer[:lengthSize], trailer[lengthSize:][:sha256.Size]
	if !bytes.HasSuffix(trailer, []byte(formatLine)) {
		return manifest{}, errNoBackup
	}
	manifestSize := binary.BigEndian.Uint64(length)
	if manifestSize > uint64(min(maxManifest, size-trailerSize)) {
		return manifest{}, errAltered
	}
	sum := sha256.New()
	body := io.TeeReader(io.NewSectionReader(file, 0, size-trailerSize), sum)
	if _, err := io.CopyN(database, body, size-trailerSize-int64(manifestSize)); err != nil {
		return manifest{}, err
	}
	text, err := io.ReadAll(body)
	if err != nil {
		return manifest{}, err
	}
	sum.Write(length)
	var m manifest
	if !bytes.Equal(sum.Sum(nil), digest) || json.Unmarshal(text, &m) != nil {
		return manifest{}, errAltered
	}
	return m, nil
}

func syncFile(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// syncFolder makes a rename last, where the system can: Windows and some file systems cannot.
func syncFolder(dir string) {
	folder, err := os.Open(dir)
	if err != nil {
		return
	}
	_ = folder.Sync()
	_ = folder.Close()
}
