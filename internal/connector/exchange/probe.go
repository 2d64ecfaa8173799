package exchange

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"behest/internal/connector"
)

// Probe connects to a URL's server and, with ask, sends it OPTIONS with none of the connector's headers.
// Any answer but 502, 503 or 504 shows that it is there.
func Probe(ctx context.Context, via *http.Transport, url string, ask bool) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodOptions, url, nil)
	if err != nil {
		return nil //nolint:nilerr // No wait mends that, so calls go on to meet it.
	}
	conn, err := connect(via, req, time.Time{})
	if err != nil {
		return unconnected(context.Background(), err)
	}
	defer conn.Close()
	if !ask {
		return nil
	}
	req.Header.Set("User-Agent", UserAgent)
	resp, err := conn.RoundTrip(req)
	if err != nil {
		return &connector.Away{Err: fmt.Errorf("it takes connections, and gives no reply: %w", Cause(err))}
	}
	defer resp.Body.Close()
	away := connector.AwayBy(resp, fmt.Errorf("it answers %d %s", resp.StatusCode, http.StatusText(resp.StatusCode)))
	if away != nil && !away.Busy() {
		return away
	}
	return nil
}
