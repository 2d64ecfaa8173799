package store

import (
	"context"
	"database/sql"
)

func (s *sqlite) write(ctx context.Context, j *job) error { return j.submit(ctx, s.queue, s.closing) }

func (s *sqlite) commitLoop() {
	defer close(s.closed)
	for {
		var group []*job
		select {
		case j := <-s.queue:
			group = append(group, j)
		case <-s.closing:
			return
		}
		for waiting := true; waiting && len(group) < maxGroup; {
			select {
			case j := <-s.queue:
				group = append(group, j)
			default:
				waiting = false
			}
		}
		s.finish(group)
	}
}

// finish commits a group and answers each of its jobs.
func (s *sqlite) finish(group []*job) {
	err := unavailable(s.commit(group))
	if err != nil || len(s.heads)+len(s.settled) > maxRemembered {
		s.forget()
	}
	// The one connection is free only now.
	for _, query := range s.unprepared {
		s.statements[query], _ = s.writer.Prepare(query)
	}
	s.unprepared = nil
	for _, j := range group {
		if err != nil {
			j.err = err
		}
		close(j.done)
	}
}

// commit runs the jobs in one transaction. Its error fails them all.
func (s *sqlite) commit(group []*job) error {
	inner, err := s.writer.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = inner.Rollback() }()
	t := &liteTx{sqlite: s, sql: inner, bound: map[string]*sql.Stmt{}, single: len(group) == 1}
	for _, j := range group {
		if err := t.run(j); err != nil || t.single && j.err != nil {
			return err
		}
	}
	return inner.Commit()
}
