package console

import (
	"slices"
	"strconv"

	"behest/internal/audit/replay"
	"behest/internal/audit/report"
)

// reelSize is how many entries are listed around the one that is shown.
const reelSize = 50

// reel is a stretch of a replay, stopped at one entry.
type reel struct {
	replay.FramePage
	At, Entries int64
	Rows        []reelRow
	// Still is the state just after the entry, and Moment the entry in words. Neither is there if the replay did not get so far.
	Still  *replay.Frame
	Moment *moment
	// before is the same run's state just before it, if that is among the frames.
	before *replay.Frame
}

type reelRow struct {
	*moment
	Differs bool
}

func (r *reel) Previous() int64 { return max(r.At-1, 1) }
func (r *reel) Next() int64     { return min(r.At+1, r.Entries) }

// Through is the last entry that the film's state speaks for.
func (r *reel) Through() int64 {
	if len(r.Frames) == 0 {
		return 0
	}
	return r.Frames[len(r.Frames)-1].Seq
}

// Moved reports whether the entry added a permit, used it or changed its state.
func (r *reel) Moved(p report.Permit) bool {
	return r.before != nil && !slices.ContainsFunc(r.before.Permits, func(was report.Permit) bool {
		return was.Name == p.Name && was.State == p.State && was.Used == p.Used
	})
}

// Charged reports whether the entry changed a meter.
func (r *reel) Charged(m report.Meter) bool {
	return r.before != nil && !slices.Contains(r.before.Budget, m)
}

func (r *reel) Meters() []report.Meter { return inUse(r.Still.Budget) }

func replayTab(v *visit, page *runPage) (any, error) {
	entries, err := v.entries(page.ID())
	if err != nil {
		return nil, err
	}
	r := &reel{At: max(min(v.number("at"), entries), 1), Entries: entries}
	// One more frame is read than is listed, so that the first can be compared too.
	first := r.At - (r.At-1)%reelSize
	after := max(first-2, 0)
	r.FramePage, err = ask[replay.FramePage](v, at("GET /runs/%s/replay?after=%s&limit=%s", page.ID(), strconv.FormatInt(after, 10), strconv.FormatInt(first+reelSize-1-after, 10)), nil)
	latest := map[string]*replay.Frame{}
	for i := range r.Frames {
		still := &r.Frames[i]
		if still.Seq >= first {
			r.Rows = append(r.Rows, reelRow{momentOf(still.Line), still.Differences != nil})
		}
		if still.Seq == r.At {
			r.Still, r.Moment, r.before = still, momentOf(still.Line), latest[still.Run]
		}
		latest[still.Run] = still
	}
	return r, err
}
