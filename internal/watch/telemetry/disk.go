package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"behest/internal/store"
)

// WatchDisk adds the metrics of the database's disk, where that can be measured, and of whether the database takes writes.
func (m *Metrics) WatchDisk(measure func() (_ store.Disk, known bool), unwritable func() bool) {
	gauge := func(name, help string, read func() float64) {
		promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
	}
	gauge("behest_database_unwritable", "1 while the database fails this node's writes.", func() float64 { return oneIf(unwritable()) })
	if _, known := measure(); !known {
		return
	}
	gauge("behest_disk_free_bytes", "The free space on the disk that holds the database.", func() float64 {
		disk, _ := measure()
		return float64(disk.Free)
	})
	gauge("behest_disk_full", "1 while new calls and runs are refused for want of room.", func() float64 {
		disk, _ := measure()
		return oneIf(disk.Full)
	})
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
