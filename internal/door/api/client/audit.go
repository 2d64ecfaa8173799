package client

import (
	"io"

	"behest/internal/audit/replay"
	"behest/internal/audit/report"
	"behest/internal/audit/stats"
	"behest/internal/audit/why"
	"behest/internal/door/api/wire"
	"behest/internal/ledger"
)

// LogQuery selects a page of entries.
type LogQuery struct {
	// After is the seq of the last entry already read.
	After int64
	// WaitSeconds is how long to wait for an entry, if there is none yet.
	WaitSeconds int
	Payloads    bool
}

// Log reads a page of the entries of a run's tree. An empty page is the end.
func (c *Client) Log(run string, q LogQuery) ([]report.Line, error) {
	route := fill("GET /runs/%s/log?payloads=%s&after=%s&wait=%s", run, q.Payloads, q.After, q.WaitSeconds)
	return call[[]report.Line](c, route, nil)
}

// Timeline reads the entries of a run's tree before a seq, or with 0 the latest.
func (c *Client) Timeline(run string, before int64, limit int) (wire.Timeline, error) {
	return call[wire.Timeline](c, fill("GET /runs/%s/timeline?limit=%s&before=%s", run, limit, before), nil)
}

// Why explains an effect.
func (c *Client) Why(effect string) (why.Explanation, error) {
	return call[why.Explanation](c, fill("GET /effects/%s/why", effect), nil)
}

// Replay recomputes runs from the ledger.
func (c *Client) Replay(r wire.ReplayRequest) (*replay.Replayed, error) {
	return call[*replay.Replayed](c, "POST /replay", r)
}

// Frames replays a run's tree, and gives the state after each of a page of its entries.
func (c *Client) Frames(run string, after, limit int64) (replay.FramePage, error) {
	return call[replay.FramePage](c, fill("GET /runs/%s/replay?after=%s&limit=%s", run, after, limit), nil)
}

// Verify checks the whole ledger.
func (c *Client) Verify(a ledger.Anchors) (ledger.Verification, error) {
	return call[ledger.Verification](c, "POST /verify", a)
}

// Checkpoint seals the ledger, and gives its checkpoint.
func (c *Client) Checkpoint() (wire.Checkpoint, error) {
	return call[wire.Checkpoint](c, "GET /checkpoint", nil)
}

// Export streams the ledger as JSON Lines. The caller closes the stream.
func (c *Client) Export(payloads bool) (io.ReadCloser, error) {
	return c.send(fill("GET /export?payloads=%s", payloads), nil)
}

// Stats gives interventions, spend and time to answer over the last days.
func (c *Client) Stats(days int) (stats.Fleet, error) {
	return call[stats.Fleet](c, fill("GET /stats?days=%s", days), nil)
}
