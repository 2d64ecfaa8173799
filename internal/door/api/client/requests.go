package client

import (
	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
)

// Requests lists the open requests that the caller may answer: all, or those of one run's tree.
func (c *Client) Requests(run string) ([]report.Request, error) {
	return call[[]report.Request](c, fill("GET /requests?run=%s", run), nil)
}

// InboxQuery selects a page of the inbox.
type InboxQuery struct {
	Limit  int
	Offset int64
	// Around names a request whose page is given in place of the one at Offset.
	Around string
}

// Inbox gives a page of the open requests, in brief.
func (c *Client) Inbox(q InboxQuery) (wire.Inbox, error) {
	return call[wire.Inbox](c, fill("GET /inbox?limit=%s&offset=%s&around=%s", q.Limit, q.Offset, q.Around), nil)
}

// Request shows one request, open or closed.
func (c *Client) Request(id string) (report.RequestDetail, error) {
	return call[report.RequestDetail](c, fill("GET /requests/%s", id), nil)
}

// Approve says yes, and carries out the held call.
func (c *Client) Approve(id string, a wire.Approval) (wire.Answered, error) {
	return call[wire.Answered](c, fill("POST /requests/%s/approve", id), a)
}

// Deny says no.
func (c *Client) Deny(id string, n wire.Note) (wire.Answered, error) {
	return call[wire.Answered](c, fill("POST /requests/%s/deny", id), n)
}

// Answer answers a question, or settles a doubt.
func (c *Client) Answer(id string, a wire.Answer) (wire.Answered, error) {
	return call[wire.Answered](c, fill("POST /requests/%s/answer", id), a)
}
