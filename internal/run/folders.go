package run

import (
	"context"
	"slices"
	"time"

	"behest/internal/auth/people"
	"behest/internal/kernel/decision"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/sandbox"
	"behest/internal/sandbox/process"
	"behest/internal/upstream"
)

// checkFolders checks that a person's role has the folders of a sandbox. No permit
// narrows what is done in one, so the role must allow `files` the whole of it, with no other limit.
func checkFolders(tx *ledger.Tx, set *upstream.Set, person string, s *act.Sandbox) error {
	role, err := people.RoleOf(tx, person)
	if s == nil || err != nil {
		return err
	}
	for _, folder := range s.Folders() {
		writes := slices.Contains(s.Write, folder) || slices.Contains(s.Direct, folder)
		if op := decision.RoleLacks(set.Config.Roles[role], folder, writes); op != "" {
			const format = "the sandbox cannot have %s: the role %s needs a permit for %s that is limited by nothing but a path under a folder"
			return problem.Forbidden.Errorf(format, folder, role, op)
		}
	}
	return nil
}

// checkFoldersNow is [checkFolders] for a process that is about to start in a run. Folders are part
// of the grant, so they stop when its last permit does. A compensation gives the time of the step that it undoes.
func checkFoldersNow(tx *ledger.Tx, set *upstream.Set, run *tree.Run, s *act.Sandbox, now time.Time) error {
	if at := run.Chain()[0].Link.Dormant(); hasFolders(s) && !at.IsZero() && !now.Before(at) {
		return problem.Forbidden.Errorf("the sandbox cannot have its folders: the grant has been expired or suspended since %s",
			at.Format(time.RFC3339))
	}
	return checkFolders(tx, set, run.Issuer, s)
}

func hasFolders(s *act.Sandbox) bool { return len(s.Folders()) > 0 }

// checkSandbox refuses work that needs a sandbox where there is none.
func (c *Coordinator) checkSandbox(ctx context.Context) error {
	if c.sandboxed.Load() {
		return nil
	}
	if err := sandbox.Probe(ctx); err != nil {
		return problem.Conflict.Errorf("the task needs a sandbox: %w", err)
	}
	c.sandboxed.Store(true)
	return nil
}

// CheckFolders refuses at issue what would be refused at each start.
func (c *Coordinator) CheckFolders(ctx context.Context, by people.Person, s *act.Sandbox) error {
	if s == nil {
		return nil
	}
	set := c.upstreams.Current()
	err := c.ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error { return checkFolders(tx, set, by.Name, s) })
	if err != nil {
		return err
	}
	if _, err := process.Spec(*s, c.host.Home, nil); err != nil {
		return problem.Usage.Errorf("%w", err)
	}
	return c.folders.Check(s)
}
