package doctor

import (
	"context"

	"github.com/dustin/go-humanize"

	"behest/internal/door/api/wire"
	"behest/internal/record/entry"
	"behest/internal/store/reserve"
)

const (
	// lowDisk is the free space below which a disk is nearly full.
	lowDisk = 256 << 20
	// worthCompacting is the unused space in a database from which its owner is told of it.
	worthCompacting = 1 << 20
)

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func (e *examination) disk(ctx context.Context) {
	e.freeSpace()
	unreturned, err := e.Store.Unreturned(ctx)
	if err != nil {
		e.Fail("disk", err)
	}
	if unreturned >= worthCompacting {
		e.Add("disk", wire.Warning, "the database reuses %s that it cannot give back; after `behest stop` and `behest compact` it can",
			size(unreturned))
	}
	erasing, err := e.Ledger.Erasing()
	if err != nil {
		e.Fail("disk", err)
	}
	for _, id := range erasing {
		e.Add("disk", wire.Warning, "the key of %s is destroyed, and its encrypted payloads are still being deleted", entry.RunID(id))
	}
}

func (e *examination) freeSpace() {
	disk, known := e.Store.Disk()
	switch {
	case !known:
	case disk.Full:
		e.Add("disk", wire.Failed, "it is full, with %s free and %s in reserve: no new call or run is taken\n"+
			"revoking, cancelling, suspending and erasing still work\n"+
			"work goes on by itself once %s is free; `behest erase RUN` makes room",
			size(disk.Free), size(disk.Held), size(reserve.Resume))
	case disk.Free < lowDisk:
		e.Add("disk", wire.Warning, "only %s is free, and below %s no new call or run is taken", size(disk.Free), size(reserve.Floor))
	default:
		e.Add("disk", wire.OK, "%s free, and %s in reserve", size(disk.Free), size(disk.Held))
	}
}
