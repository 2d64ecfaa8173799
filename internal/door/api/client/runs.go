package client

import (
	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/ledger/index"
)

// Check checks a task without issuing it.
func (c *Client) Check(task wire.Task) (wire.CheckedTask, error) {
	return call[wire.CheckedTask](c, "POST /check", task)
}

// Issue starts a run.
func (c *Client) Issue(r wire.IssueRequest) (wire.IssuedRun, error) {
	return call[wire.IssuedRun](c, "POST /runs", r)
}

// RunFilter selects runs. An empty State is any.
type RunFilter struct {
	State string
	Stuck bool
	Limit int
}

// Runs lists runs, newest first.
func (c *Client) Runs(f RunFilter) ([]index.Summary, error) {
	return call[[]index.Summary](c, fill("GET /runs?state=%s&limit=%s&stuck=%s", f.State, f.Limit, f.Stuck), nil)
}

// Run shows one run.
func (c *Client) Run(run string) (report.Run, error) {
	return call[report.Run](c, fill("GET /runs/%s", run), nil)
}

// Finish ends an agent's run as done.
func (c *Client) Finish(run string, r wire.EndRequest) (report.Run, error) {
	return call[report.Run](c, fill("POST /runs/%s/finish", run), r)
}

// Cancel ends a run early, and waits a while for its compensations.
func (c *Client) Cancel(run string, r wire.EndRequest) (report.Run, error) {
	return call[report.Run](c, fill("POST /runs/%s/cancel", run), r)
}

// Resume puts a failed run back under way.
func (c *Client) Resume(run string) (report.Run, error) {
	return call[report.Run](c, fill("POST /runs/%s/resume", run), nil)
}

// Signal tells a run of an outside event.
func (c *Client) Signal(run string, s wire.Signal) (report.Run, error) {
	return call[report.Run](c, fill("POST /runs/%s/signal", run), s)
}

// Connection gives a run's MCP address and token, which marks its agent as unconfined.
func (c *Client) Connection(run string) (wire.IssuedRun, error) {
	return call[wire.IssuedRun](c, fill("GET /runs/%s/connection", run), nil)
}

// Attach records that an agent's process starts.
func (c *Client) Attach(run string, a wire.Attachment) (wire.Attached, error) {
	return call[wire.Attached](c, fill("POST /runs/%s/attach", run), a)
}

// Supervision says whether an agent's process may go on.
func (c *Client) Supervision(run string, unconfined bool) (wire.Supervision, error) {
	return call[wire.Supervision](c, fill("GET /runs/%s/supervision?unconfined=%s", run, unconfined), nil)
}

// Detach records that an agent's process has exited.
func (c *Client) Detach(run string, e wire.Exit) (report.Run, error) {
	return call[report.Run](c, fill("POST /runs/%s/detach", run), e)
}
