package recheck

import (
	"context"
	"slices"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/tree"
)

// BytesClosed says why a run's token may no longer use the content of some bytes values: that is open for as long as
// the result which gave it is. It passes over those that the run was never given.
func (c *Checker) BytesClosed(ctx context.Context, run string, values []value.Bytes) ([]decision.Reason, error) {
	if len(values) == 0 {
		return nil, nil
	}
	var effects, children []string
	err := c.ledger.ReadLive(ctx, run, func(_ *ledger.Snapshot, holder *tree.Run) error {
		for _, b := range values {
			switch h, _ := holder.Holding(b.Digest); {
			case h.Effect != "":
				effects = append(effects, h.Effect)
			case h.Child != "":
				children = append(children, h.Child)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, child := range distinct(children) {
		reasons, err := c.OutputClosed(ctx, run, child)
		if err != nil || len(reasons) > 0 {
			return reasons, err
		}
	}
	return c.anyClosed(ctx, run, distinct(effects))
}

func distinct(ids []string) []string {
	slices.Sort(ids)
	return slices.Compact(ids)
}
