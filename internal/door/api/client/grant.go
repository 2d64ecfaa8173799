package client

import (
	"net/url"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/record/receipt"
)

// Suspend stops a grant, or some of its permits.
func (c *Client) Suspend(run string, s wire.Suspension) (report.Run, error) {
	return call[report.Run](c, fill("POST /runs/%s/suspend", run), s)
}

// PreviewRenewal shows what a renewal of the named permits would be about. With none, it is of all that have stopped.
func (c *Client) PreviewRenewal(run string, permits []string) (report.Renewal, error) {
	route := fill("GET /runs/%s/renewal?", run) + url.Values{"permit": permits}.Encode()
	return call[report.Renewal](c, route, nil)
}

// Renew renews permits.
func (c *Client) Renew(run string, r wire.RenewRequest) (wire.Renewed, error) {
	return call[wire.Renewed](c, fill("POST /runs/%s/renew", run), r)
}

// Amend changes a run's inputs.
func (c *Client) Amend(run string, a wire.Amendment) (report.Run, error) {
	return call[report.Run](c, fill("POST /runs/%s/amend", run), a)
}

// Revoke ends a grant, or some of its permits, for good.
func (c *Client) Revoke(run string, r wire.Revocation) (receipt.Signed, error) {
	return call[receipt.Signed](c, fill("POST /runs/%s/revoke", run), r)
}

// Receipt gives the receipt of one permit, or with none of the whole grant.
func (c *Client) Receipt(run, permit string) (receipt.Signed, error) {
	return call[receipt.Signed](c, fill("GET /runs/%s/receipt?permit=%s", run, permit), nil)
}

// Erase destroys the data of a tree that has ended.
func (c *Client) Erase(run string) (report.Erasure, error) {
	return call[report.Erasure](c, fill("POST /runs/%s/erase", run), nil)
}

// Settle says what became of a call that is in doubt.
func (c *Client) Settle(effect string, s wire.Settlement) (report.Run, error) {
	return call[report.Run](c, fill("POST /effects/%s/settle", effect), s)
}

// AccountEvent suspends every permit on a connector whose account has changed.
func (c *Client) AccountEvent(connector string, e wire.AccountEvent) (wire.AccountEventResult, error) {
	return call[wire.AccountEventResult](c, fill("POST /connectors/%s/events", connector), e)
}
