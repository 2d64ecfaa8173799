package client

import (
	"io"

	"behest/internal/door/api/wire"
)

// Bytes lists a page of the bytes values that a run's tree has received after an entry.
func (c *Client) Bytes(run string, after int64) ([]wire.ReceivedBytes, error) {
	return call[[]wire.ReceivedBytes](c, fill("GET /runs/%s/bytes?after=%s", run, after), nil)
}

// Download streams the content of a bytes value. The caller closes the stream.
func (c *Client) Download(run, digest string) (io.ReadCloser, error) {
	return c.send(fill("GET /runs/%s/bytes/%s", run, digest), nil)
}
