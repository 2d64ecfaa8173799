package console

import (
	"slices"

	"behest/internal/audit/replay"
	"behest/internal/audit/report"
)

// replaySize is how many entries are listed around the one that is shown.
const replaySize = 50

// replayView is one page of a replay, stopped at the entry At.
type replayView struct {
	replay.FramePage
	At, Entries int64
	Rows        []replayRow
	// Current is the state just after the entry, and Row the entry in words. Neither is there if the replay did not get so far.
	Current *replay.Frame
	Row     *timelineRow
	// before is the same run's state just before it, if that is among the frames.
	before *replay.Frame
}

type replayRow struct {
	*timelineRow
	Differs bool
}

func (r *replayView) Previous() int64 { return max(r.At-1, 1) }
func (r *replayView) Next() int64     { return min(r.At+1, r.Entries) }

// Through is the last entry that the page's state speaks for.
func (r *replayView) Through() int64 {
	if len(r.Frames) == 0 {
		return 0
	}
	return r.Frames[len(r.Frames)-1].Seq
}

// Moved reports whether the entry added a permit, used it or changed its state.
func (r *replayView) Moved(p report.Permit) bool {
	return r.before != nil && !slices.ContainsFunc(r.before.Permits, func(was report.Permit) bool {
		return was.Name == p.Name && was.State == p.State && was.Used == p.Used
	})
}

// Charged reports whether the entry changed a meter.
func (r *replayView) Charged(m report.Meter) bool {
	return r.before != nil && !slices.Contains(r.before.Budget, m)
}

func (r *replayView) Meters() []report.Meter { return inUse(r.Current.Budget) }

func replayTab(v *visit, page *runPage) (any, error) {
	entries, err := v.entries(page.ID())
	if err != nil {
		return nil, err
	}
	at := max(min(v.number("at"), entries), 1)
	first := at - (at-1)%replaySize
	last := first + replaySize - 1
	// One more frame is read than is listed, so that the first can be compared too.
	after := max(first-2, 0)
	frames, err := v.api.Frames(page.ID(), after, last-after)
	if err != nil {
		return nil, err
	}
	r := &replayView{FramePage: frames, At: at, Entries: entries}
	latest := map[string]*replay.Frame{}
	for i := range r.Frames {
		frame := &r.Frames[i]
		if frame.Seq >= first {
			r.Rows = append(r.Rows, replayRow{timelineRow: rowOf(frame.Line), Differs: frame.Differences != nil})
		}
		if frame.Seq == at {
			r.Current = frame
			r.Row = rowOf(frame.Line)
			r.before = latest[frame.Run]
		}
		latest[frame.Run] = frame
	}
	return r, nil
}
