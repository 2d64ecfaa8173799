package index

import (
	"time"

	"behest/internal/store/jobs"
)

// DeliverAfter has a receiver's notifications sent after a wait, if the transaction commits. An owner can add no other job.
func (tx *Tx) DeliverAfter(receiver string, wait time.Duration) {
	tx.inner.Enqueue(jobs.Job{Args: jobs.Deliver{Receiver: receiver}, At: time.Now().Add(wait)})
}
