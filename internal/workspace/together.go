package workspace

import (
	"context"
	"fmt"
	"slices"
)

// Moved holds the deletion of a file whose content waits at another path.
const Moved Code = "moved"

// heldWithOthers gives a reason for each of some files' changes that makes no sense without another change, which waits.
func (r *Record) heldWithOthers(ctx context.Context, files []Change, byPerson bool) (map[string]Reason, error) {
	if len(files) == 0 {
		return nil, nil
	}
	stuck, err := r.git.inner.StuckSwitches(ctx, byPerson)
	if err != nil {
		return nil, err
	}
	var heldAt map[string]string
	if !byPerson && slices.ContainsFunc(files, deletesContent) {
		heldAt = r.heldContent()
	}
	reasons := map[string]Reason{}
	for _, c := range files {
		switch {
		case slices.ContainsFunc(stuck, func(work string) bool { return work == "" || within(c.Path, work) }):
			reasons[c.Path] = Reason{InUse, "waits with the agent's switch of branch, which is held"}
		case deletesContent(c) && heldAt[c.Before.Digest] != "":
			reasons[c.Path] = Reason{Moved, fmt.Sprintf("was moved to %q, which is held", heldAt[c.Before.Digest])}
		}
	}
	return reasons, nil
}

func deletesContent(c Change) bool {
	return c.Kind == Delete && c.Before.Type == File && c.Before.Size > 0
}

// heldContent maps the digest of each file in the copy that is held or declined to the first path that has it.
func (r *Record) heldContent() map[string]string {
	heldAt := map[string]string{}
	for path, e := range r.entries {
		if !e.stopped() || e.Open.After.Type != File {
			continue
		}
		if first := heldAt[e.Open.After.Digest]; first == "" || path < first {
			heldAt[e.Open.After.Digest] = path
		}
	}
	return heldAt
}
