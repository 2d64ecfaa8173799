package replay

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"behest/internal/kernel/operation"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/record/entry"
)

// session is what the trees of one replay share.
type session struct {
	source Source
	home   *home
	Change
	// config is the changed operator's file, or nil. Retraited holds the operations as it has them, by version.
	config    *load.Operator
	retraited sync.Map
	charges   charges
}

func newSession(ctx context.Context, source Source, change Change, trees []string) (s *session, err error) {
	s = &session{source: source, Change: change}
	if s.home, err = newHome(source); err != nil || change.Config == nil {
		return s, err
	}
	last := s.home.at(time.UnixMicro(1 << 62))
	user := last.config.Snapshot().UserHome
	if user == "" {
		user, _ = os.UserHomeDir()
	}
	if s.config, err = load.Config(*change.Config, user); err != nil {
		return nil, err
	}
	// A misspelt name would leave a rule without effect, and the replay without a difference.
	if err := s.config.Check(s.setting(last, last.at).Catalog); err != nil {
		return nil, err
	}
	s.charges, err = gatherCharges(ctx, source, s.config, trees)
	return s, err
}

// operation gives a version of one, with the traits of the changed operator's file if there is one.
func (s *session) operation(version string) (*operation.Spec, error) {
	op, err := s.home.spec(version)
	if err != nil || s.config == nil {
		return op, err
	} else if kept, ok := s.retraited.Load(version); ok {
		return kept.(*operation.Spec), nil
	}
	name, _ := operation.Split(op.Name)
	if s.config.Connectors[name] == nil {
		return nil, problem.Usage.Errorf("%s has no connector %s, which these runs call; keep it, and deny its calls by a rule", s.Config.Path, name)
	}
	op = new(*op)
	s.config.Connectors[name].Impose(op)
	s.retraited.Store(version, op)
	return op, nil
}

// setting is the home in which a file is read at some time.
func (s *session) setting(e *epoch, now time.Time) load.Setting {
	setting := load.Setting{Config: e.config, Now: now, Catalog: func(connector string) ([]*operation.Spec, map[string]string, error) {
		ops, err := s.home.offer(e, connector, s.any())
		for i := 0; i < len(ops) && err == nil; i++ {
			ops[i], err = s.operation(ops[i].Version)
		}
		return ops, nil, err
	}}
	if s.config != nil {
		setting.Config = s.config
	}
	return setting
}

// issuedFrom keeps the trees that were issued from a file, and those of which that is no longer known.
func (s *session) issuedFrom(trees []string, path string) (kept []string, err error) {
	files := map[string]bool{}
	for _, id := range trees {
		issued, err := payloadAt[entry.Issued](s.source, id, 1)
		if err != nil || issued.File == path {
			kept = append(kept, id)
		}
		if err == nil {
			files[issued.File] = true
		}
	}
	if names := slices.Sorted(maps.Keys(files)); len(files) > 0 && !files[path] {
		return nil, problem.Usage.Errorf("none of these runs was issued from %s; say with --of which file it stands for: %s", path, strings.Join(names[:min(len(names), 10)], ", "))
	}
	return kept, nil
}
