package folders

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"behest/internal/auth/people"
	"behest/internal/kernel/value"
	"behest/internal/problem"
	"behest/internal/workspace"
)

// An agent that is still at work could swap a held file between a person's `diff` and their `apply`.
// So what each person was last shown of the waiting changes is kept, as a digest for each path.

func (s *session) seenPath(by people.Person) string {
	return filepath.Join(s.dir, "seen-"+value.Digest(by.Name))
}

// readSeen gives nil if the person has not looked.
func (s *session) readSeen(by people.Person) (map[string]string, error) {
	text, err := os.ReadFile(s.seenPath(by))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var seen map[string]string
	return seen, json.Unmarshal(text, &seen)
}

func seenKey(f *folder, c workspace.Change) string { return f.path + "\n" + named(c.Path) }

func seenDigest(f *folder, c workspace.Change) string {
	return digestOf(batch{folder: f, changes: []workspace.Change{c}})
}

// noteSeen records that a person has been shown the changes that wait. Those with a diff count, and those that were passed over.
func (s *session) noteSeen(by people.Person, shown []row) error {
	seen, err := s.readSeen(by)
	if err != nil {
		return err
	}
	if seen == nil {
		seen = map[string]string{}
		for _, f := range s.folders {
			for _, c := range f.record.Changes() {
				if c.State != workspace.Applied {
					seen[seenKey(f, c)] = seenDigest(f, c)
				}
			}
		}
	}
	for _, r := range shown {
		if r.State != workspace.Applied {
			seen[seenKey(r.folder, r.Change)] = seenDigest(r.folder, r.Change)
		}
	}
	text, err := json.Marshal(seen)
	if err != nil {
		return err
	}
	return writeWhole(s.seenPath(by), text)
}

// checkSeen refuses changes that have come or changed since the person looked, if they have looked.
func (s *session) checkSeen(by people.Person, batches []batch) error {
	seen, err := s.readSeen(by)
	if err != nil || seen == nil {
		return err
	}
	for _, r := range rowsOf(batches) {
		if seen[seenKey(r.folder, r.Change)] != seenDigest(r.folder, r.Change) {
			return problem.Conflict.Errorf("nothing was applied: %s has changed since you looked; run `behest diff %s` again", named(r.Path), s.run)
		}
	}
	return nil
}
