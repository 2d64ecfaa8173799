package profile

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"behest/internal/kernel/value"
	"behest/internal/load/source"
	"behest/internal/problem"
	"behest/internal/server/home"
)

// OwnTask reads the project's own task with all that it refers to, or gives nil if it has none.
// Of several, the one nearest to the working folder counts.
func (m *Machine) OwnTask() (*source.File, error) {
	for folder := m.Dir; within(folder, m.Project); folder = filepath.Dir(folder) {
		path := filepath.Join(folder, TaskFolder, "task.yaml")
		info, err := os.Lstat(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		// A change to a link's target would not be held as one to the task.
		if !info.Mode().IsRegular() || withoutLinks(path) != path {
			return nil, problem.Usage.Errorf("%s must be an ordinary file, with no link in its path", path)
		}
		text, err := source.Read(path)
		if err != nil {
			return nil, err
		}
		file := &source.File{Path: path, Text: text}
		if _, err := file.Gather(); err != nil {
			return nil, problem.Usage.Errorf("%w", err)
		}
		return file, nil
	}
	return nil, nil
}

// Acceptance is a person's yes to one form of a project's task. It is kept in the home, which no sandbox sees.
type Acceptance struct {
	folder       home.Home
	name, digest string
}

// AcceptanceOf stands for a task as it was read, and for the person who has this token.
func AcceptanceOf(h home.Home, token string, task source.File) Acceptance {
	parts := map[string]any{task.Path: value.Digest(string(task.Text))}
	for path, text := range task.Others {
		parts[path] = value.Digest(string(text))
	}
	name := sha256.Sum256([]byte(token + "\x00" + task.Path))
	return Acceptance{folder: home.Home(h.Path(home.Accepted)), name: hex.EncodeToString(name[:]), digest: value.Digest(value.Key(parts))}
}

// Given reports whether this is the form that the person last accepted.
func (a Acceptance) Given() bool {
	text, err := os.ReadFile(a.folder.Path(a.name))
	return err == nil && strings.TrimSpace(string(text)) == a.digest
}

// Earlier reports whether the person has accepted any form of the task.
func (a Acceptance) Earlier() bool { return exists(a.folder.Path(a.name)) }

// Give records the yes, in place of any earlier one.
func (a Acceptance) Give() error {
	if err := a.folder.Create(); err != nil {
		return err
	}
	return a.folder.Write(a.name, a.digest)
}
