package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/secret/keys"
	"behest/internal/server/home"
	"behest/internal/store"
)

const (
	// staging is the folder in the home where a backup is unpacked and checked.
	staging = ".restoring"
	// patience is how long to wait for a database that is locked.
	patience = 5 * time.Second
)

// Restored describes a home that was restored.
type Restored struct {
	Backup
	Ledger ledger.Verification `json:"ledger"`
}

// Restore fills an empty home from a backup whose digest and ledger verify. The home then starts paused.
func Restore(ctx context.Context, h home.Home, path string) (Restored, error) {
	file, err := os.Open(path)
	if err != nil {
		return Restored{}, problem.Usage.Errorf("%s cannot be read: %w", path, errors.Unwrap(err))
	}
	defer file.Close()
	if err := h.Create(); err != nil {
		return Restored{}, err
	}
	if err := checkEmpty(h); err != nil {
		return Restored{}, err
	}
	release, err := h.Take()
	if err != nil {
		return Restored{}, err
	}
	restored, err := restore(ctx, h, file)
	return restored, errors.Join(err, os.RemoveAll(h.Path(staging)), release())
}

// checkEmpty passes over what a failed start or restore leaves, and what a new file system has.
func checkEmpty(h home.Home) error {
	entries, err := os.ReadDir(string(h))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !slices.Contains([]string{home.Lock, home.Log, staging, "lost+found"}, entry.Name()) {
			return problem.Usage.Errorf("%s holds %s, and a backup is restored only into an empty home; "+
				"run `behest stop` and move the home away, or name a new folder in BEHEST_HOME", h, entry.Name())
		}
	}
	return nil
}

// restore needs the home's lock.
func restore(ctx context.Context, h home.Home, file *os.File) (Restored, error) {
	if err := checkEmpty(h); err != nil {
		return Restored{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return Restored{}, err
	}
	stage := home.Home(h.Path(staging))
	m, err := unpackInto(stage, file, info.Size())
	if err != nil {
		return Restored{}, fmt.Errorf("nothing was restored from %s: %w", file.Name(), err)
	}
	verified, err := verify(ctx, stage)
	if err != nil {
		return Restored{}, fmt.Errorf("nothing was restored from %s: %w", file.Name(), err)
	}
	// The note comes first and the database last, so that a restore which is cut short leaves no home that would work.
	if err := h.Write(home.Restored, m.At.Format(time.RFC3339)); err != nil {
		return Restored{}, err
	}
	if err := writeFiles(h, m.Files); err != nil {
		return Restored{}, err
	}
	syncFolder(string(h))
	if err := os.Rename(stage.Path(home.Database), h.Path(home.Database)); err != nil {
		return Restored{}, err
	}
	syncFolder(string(h))
	return Restored{Backup: describe(file.Name(), info.Size(), m), Ledger: verified}, nil
}

// unpackInto writes a backup's database and master key into a new folder.
func unpackInto(stage home.Home, file *os.File, size int64) (manifest, error) {
	if err := os.RemoveAll(string(stage)); err != nil {
		return manifest{}, err
	}
	if err := stage.Create(); err != nil {
		return manifest{}, err
	}
	database, err := os.OpenFile(stage.Path(home.Database), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return manifest{}, err
	}
	m, err := unpack(file, size, database)
	if err := errors.Join(err, database.Sync(), database.Close()); err != nil {
		return manifest{}, err
	}
	for name := range m.Files {
		if !mayHold(name) {
			return manifest{}, errAltered
		}
	}
	return m, writeFiles(stage, map[string][]byte{home.MasterKey: m.Files[home.MasterKey]})
}

// writeFiles begins with the public key, since a home that has one makes no database of its own.
func writeFiles(h home.Home, files map[string][]byte) error {
	names := slices.Sorted(maps.Keys(files))
	if i := slices.Index(names, home.PublicKey); i > 0 {
		names[0], names[i] = names[i], names[0]
	}
	for _, name := range names {
		path := h.Path(filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, files[name], 0o600); err != nil {
			return err
		}
		if err := syncFile(path); err != nil {
			return err
		}
	}
	return nil
}

func verify(ctx context.Context, stage home.Home) (_ ledger.Verification, err error) {
	master, err := keys.LoadMaster(stage.Path(home.MasterKey))
	if err != nil {
		return ledger.Verification{}, err
	}
	s, err := store.Open(ctx, stage.Path(home.Database), patience)
	if err != nil {
		return ledger.Verification{}, err
	}
	// Only the database is moved into the home, so nothing may be left in its log.
	defer func() { err = errors.Join(err, s.Flush(ctx), s.Close()) }()
	l, err := ledger.Open(ctx, s, master.Ledger(), time.Now)
	if err != nil {
		return ledger.Verification{}, err
	}
	verified := l.Verify(ctx, ledger.Anchors{})
	if !verified.OK {
		return verified, fmt.Errorf("its ledger does not verify: %s", verified.Problem)
	}
	return verified, nil
}
