package workspace

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"
)

// A process can have looked a file up just before a swap, and open it just after. No check can see it in between, so a file
// that a swap removed is kept open for a while, and comes back under another name if it was written to.
const (
	displacedTime = 2 * time.Second
	maxDisplaced  = 64
)

type displaced struct {
	file  *os.File
	stamp stamp
	swap  swap
	at    time.Time
}

func (r *Record) watchDisplaced(f *os.File, st stamp, s swap) {
	if len(r.displaced) >= maxDisplaced {
		r.releaseDisplaced(r.displaced[0].at)
	}
	r.displaced = append(r.displaced, displaced{file: f, stamp: st, swap: s, at: time.Now()})
}

// releaseDisplaced lets go of the files that were displaced by the given time.
func (r *Record) releaseDisplaced(until time.Time) {
	for len(r.displaced) > 0 && !r.displaced[0].at.After(until) {
		d := r.displaced[0]
		r.displaced = r.displaced[1:]
		if err := errors.Join(d.rescue(), d.file.Close()); err != nil {
			slog.Error("a write to a file as it was replaced could not be kept", "folder", d.swap.Root, "path", d.swap.Path, "error", err)
		}
	}
}

func (d displaced) rescue() error {
	st, err := statFile(d.file)
	if err != nil || st.Size == d.stamp.Size && st.Modified == d.stamp.Modified {
		return err
	}
	parent, err := d.swap.openParent()
	if err != nil {
		return err
	}
	defer parent.close()
	return parent.make(keptName(nameOf(d.swap.Path)), sight{Stamp: st}.version(), true, func(to *os.File) error {
		_, err := digestOf(context.Background(), d.file, st.Size, to)
		return err
	})
}
