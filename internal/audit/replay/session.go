package replay

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"behest/internal/kernel/operation"
	"behest/internal/load/config"
	"behest/internal/load/task"
	"behest/internal/problem"
	"behest/internal/record/entry"
)

// session is what the trees of one replay share.
type session struct {
	source Source
	home   *home
	Change
	// config is the changed operator's file, or nil. Changed holds the operations as it has them, by version.
	config  *config.Config
	changed sync.Map
	charges charges
}

func newSession(ctx context.Context, source Source, change Change, trees []string) (s *session, err error) {
	s = &session{source: source, Change: change}
	s.home, err = newHome(source)
	if err != nil || change.Config == nil {
		return s, err
	}
	last := s.home.at(time.UnixMicro(1 << 62))
	user := last.config.Snapshot().UserHome
	if user == "" {
		user, _ = os.UserHomeDir()
	}
	s.config, err = config.Load(*change.Config, user)
	if err != nil {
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
	if op := operation.FolderSpec(version); op != nil {
		return op, nil
	}
	op, err := s.home.spec(version)
	if err != nil || s.config == nil {
		return op, err
	}
	if kept, ok := s.changed.Load(version); ok {
		return kept.(*operation.Spec), nil
	}
	name, _ := operation.Split(op.Name)
	if s.config.Connectors[name] == nil {
		return nil, problem.Usage.Errorf("%s has no connector %s, which these runs call; keep it, and deny its calls by a rule", s.Config.Path, name)
	}
	op = new(*op)
	s.config.Connectors[name].Impose(op)
	s.changed.Store(version, op)
	return op, nil
}

// setting is the home in which a file is read at some time.
func (s *session) setting(e *epoch, now time.Time) task.Env {
	catalog := func(connector string) ([]*operation.Spec, map[string]string, error) {
		ops, err := s.home.offer(e, connector, s.any())
		if err != nil {
			return nil, nil, err
		}
		for i, op := range ops {
			ops[i], err = s.operation(op.Version)
			if err != nil {
				return nil, nil, err
			}
		}
		return ops, nil, nil
	}
	return task.Env{Config: cmp.Or(s.config, e.config), Now: now, Catalog: catalog}
}

// issuedFrom keeps the trees that were issued from a file, and those of which that is no longer known.
func (s *session) issuedFrom(trees []string, path string) (kept []string, err error) {
	files := map[string]bool{}
	for _, id := range trees {
		issued, err := payloadAt[entry.Issued](s.source, id, 1)
		if err != nil {
			kept = append(kept, id)
			continue
		}
		files[issued.File] = true
		if issued.File == path {
			kept = append(kept, id)
		}
	}
	if len(files) > 0 && !files[path] {
		names := slices.Sorted(maps.Keys(files))
		some := strings.Join(names[:min(len(names), 10)], ", ")
		return nil, problem.Usage.Errorf("none of these runs was issued from %s; say with --of which file it stands for: %s", path, some)
	}
	return kept, nil
}
