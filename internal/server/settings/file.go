package settings

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/problem"
	"behest/internal/upstream"
)

const (
	// settleTime is how long the operator's file must lie still, so that half of a save is never read.
	settleTime = 50 * time.Millisecond
	// checkTime is how long an edit waits for the connectors that it names, to be compared with them.
	checkTime = 10 * time.Second
)

var errOvertaken = problem.Unavailable.Errorf("another node changed the operator's file at the same time")

// Unchanged reports whether a file is as it was. Nil stands for one that is missing.
func Unchanged(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}

// fileIsAsSeen is false too for a good file that could not be stored, which is thus tried again.
func (m *Manager) fileIsAsSeen(v *Version) bool {
	for path, seen := range v.others {
		info, _ := os.Stat(path)
		if !Unchanged(info, seen) {
			return false
		}
	}
	info, _ := os.Stat(m.Path())
	return Unchanged(info, v.seen) && problem.Of(v.Problem) != problem.Unavailable
}

func (m *Manager) reread(v *Version) {
	var text []byte
	v.others = map[string]os.FileInfo{}
	v.seen, text, v.Problem = m.read()
	if v.HasFile() && v.Problem == nil {
		v.Problem = m.adopt(v, text)
	}
	if v.Problem != nil && v.Accepted && !errors.Is(v.Problem, errOvertaken) {
		slog.Warn("the operator's file was not taken, and the last good version stays in force", "error", v.Problem)
	}
}

// read waits for the file to lie still. A file that is missing is no problem.
func (m *Manager) read() (info os.FileInfo, text []byte, err error) {
	for range 100 {
		info, _ = os.Stat(m.Path())
		if info == nil {
			return nil, nil, nil
		}
		time.Sleep(min(settleTime, settleTime-time.Since(info.ModTime())))
		text, err = source.Read(m.Path())
		after, _ := os.Stat(m.Path())
		if Unchanged(info, after) {
			return info, text, err
		}
	}
	return info, nil, errors.New(m.Path() + " keeps changing")
}

// adopt puts a text in force in v, if it is good and is news.
func (m *Manager) adopt(v *Version, text []byte) error {
	file := source.File{Path: m.Path(), Text: text}
	wanted, err := file.Gather()
	for _, path := range wanted {
		v.others[path], _ = os.Stat(path)
	}
	if err != nil {
		return err
	}
	user, _ := os.UserHomeDir()
	cfg, err := config.Load(file, user)
	if err != nil {
		return err
	}
	news, err := m.isNews(v, cfg)
	if err != nil {
		return err
	}
	if news {
		if err := m.enforce(v, cfg); err != nil {
			return err
		}
	}
	v.Own = cfg.Node
	v.Offered = file.Shared()
	if m.parts.Store.Shared() && v.Behind() {
		slog.Warn("this node's operator's file is older than the one in force, and was not taken", "file", m.Path())
	}
	return m.parts.KeepOffered(v.Offered)
}

// isNews reports whether a node's file is to be put in force. In a fleet only an edit is: a file
// that the node had already offered, or a new node's copy of an earlier version, undoes nothing.
func (m *Manager) isNews(v *Version, cfg *config.Config) (bool, error) {
	inForce := v.Set.Config
	if !m.parts.Store.Shared() {
		return !v.Accepted || cfg.Version != inForce.Version || m.Path() != inForce.File.Path, nil
	}
	tags, err := m.parts.Ledger.Tags()
	if err != nil {
		return false, err
	}
	offered := cfg.File.Shared()
	believed := v.altered == nil
	switch {
	case believed && !v.Accepted:
		return true, nil
	case !believed && wasLastInForce(tags, offered):
		return true, nil
	case offered == "":
		return false, nil
	case believed && offered == inForce.File.Shared():
		// The mend of a misread file may leave its meaning as it was.
		return len(inForce.Misread) > 0, nil
	case v.Offered == "" || offered == v.Offered:
		// A database that has never had this version was restored from before it, or the node is new.
		return !wasEverInForce(tags, offered), nil
	}
	return true, nil
}

// enforce stores a version for every node, and puts it in force in v.
func (m *Manager) enforce(v *Version, cfg *config.Config) error {
	set, connectors, err := m.build(cfg, v.Connectors)
	if err != nil {
		return err
	}
	sealed := m.box.Seal(configRow, []byte(value.Text(cfg.File)))
	if err := m.checkAndStore(v, set, sealed); err != nil {
		m.retire(connectors, v.Connectors)
		return err
	}
	m.retire(v.Connectors, connectors)
	v.Set = set
	v.Connectors = connectors
	v.Accepted = true
	v.stored = string(sealed)
	v.altered = nil
	return nil
}

func (m *Manager) checkAndStore(v *Version, set *upstream.Set, sealed []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), checkTime)
	defer cancel()
	cfg := set.Config
	if err := cfg.Check(m.parts.Catalogs(ctx, set)); err != nil {
		return err
	}
	return m.record(cfg, func(tx *ledger.Tx, record map[string]any) error {
		stored, err := readConfig(tx, tx.Tags())
		if err != nil {
			return err
		}
		if stored.fault == nil && string(stored.sealed) != v.stored {
			return errOvertaken
		}
		putTagged(tx, record, configRow, sealed)
		putTagged(tx, record, versionPrefix+cfg.File.Shared(), present)
		announceRepointed(tx, v.Set.Config, cfg)
		return m.parts.Edited(tx, v.Set.Config, cfg)
	})
}
