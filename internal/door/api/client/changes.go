package client

import (
	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
)

// ChangePage selects a page of changes.
type ChangePage struct {
	Offset int
	Diffs  bool
}

// Changes gives a page of what a run has changed in its folders.
func (c *Client) Changes(run string, paths wire.Paths, page ChangePage) (report.Changes, error) {
	route := fill("GET /runs/%s/changes?offset=%s&diffs=%s&dir=%s", run, page.Offset, page.Diffs, paths.Dir)
	for _, path := range paths.Paths {
		route += "&path=" + Escape(path)
	}
	return call[report.Changes](c, route, nil)
}

// RequestChanges gives a page of the changes that an open request is about.
func (c *Client) RequestChanges(id string, page ChangePage) (report.Changes, error) {
	return call[report.Changes](c, fill("GET /requests/%s/changes?offset=%s&diffs=%s", id, page.Offset, page.Diffs), nil)
}

// Apply applies changes that wait.
func (c *Client) Apply(run string, paths wire.Paths) (report.Changed, error) {
	return call[report.Changed](c, fill("POST /runs/%s/apply", run), paths)
}

// Undo puts back what applied changes replaced.
func (c *Client) Undo(run string, paths wire.Paths) (report.Changed, error) {
	return call[report.Changed](c, fill("POST /runs/%s/undo", run), paths)
}

// Inheritance says whether a run's agent would get its project's kept state unasked.
func (c *Client) Inheritance(run string) (wire.Inheritance, error) {
	return call[wire.Inheritance](c, fill("GET /runs/%s/inheritance", run), nil)
}

// Kept lists what is kept between runs.
func (c *Client) Kept() ([]report.Kept, error) { return call[[]report.Kept](c, "GET /kept", nil) }

// RemoveKept removes what is kept for one task in its folders.
func (c *Client) RemoveKept(id string) error {
	_, err := call[struct{}](c, fill("DELETE /kept/%s", id), nil)
	return err
}
