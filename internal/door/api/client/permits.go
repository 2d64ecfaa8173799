package client

import "behest/internal/door/api/wire"

// Preview shows what an open request's call would change, and the permit that the caller could add for it.
func (c *Client) Preview(id string) (wire.Preview, error) {
	return call[wire.Preview](c, fill("GET /requests/%s/preview", id), nil)
}

// ProjectPermits lists the permits that are kept for projects.
func (c *Client) ProjectPermits() ([]wire.ProjectPermit, error) {
	return call[[]wire.ProjectPermit](c, "GET /permits", nil)
}

// RemoveProjectPermit keeps one from later runs.
func (c *Client) RemoveProjectPermit(id string) (wire.ProjectPermit, error) {
	return call[wire.ProjectPermit](c, fill("DELETE /permits/%s", id), nil)
}
