package decisioninput

import (
	"slices"

	"behest/internal/kernel/decision"
	"behest/internal/record/tree"
)

// foldersOf gives what decides a change to one of a run's folders. Once a run has simply finished, any person's approval will do.
func foldersOf(run *tree.Run, approved bool) *decision.Folders {
	folders := &decision.Folders{}
	if run.Sandbox != nil {
		folders.Write = run.Sandbox.Write
	}
	compensating := slices.ContainsFunc(run.Programs(), func(path string) bool { return !run.Steps[path].AsOf.IsZero() })
	switch state := run.State(); {
	case run.Suspended():
		folders.Stopped = "the grant is suspended"
	case run.End != nil && (run.EndedBy != "" && !approved || state == tree.RunCancelled || state == tree.RunRevoked):
		folders.Stopped = "the run has been ended"
	case run.End == nil && run.Stopping != nil && run.StopAs != tree.RunFailed && !compensating:
		folders.Stopped = "the run is being cancelled"
	}
	return folders
}
