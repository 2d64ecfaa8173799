package connector

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"
)

// StatusOverloaded is Anthropic's.
const StatusOverloaded = 529

// Away marks a failure that waiting may mend: the upstream cannot be reached, or says that it is
// down or busy. It proves nothing about the call unless a [*NotDone] holds it.
type Away struct {
	Err error
	// Status is that of an HTTP answer, or 0 if the upstream was not reached.
	Status int
	// After is the wait that it asked for, and Asked whether it named one.
	After time.Duration
	Asked bool
}

func (e *Away) Error() string { return e.Err.Error() }
func (e *Away) Unwrap() error { return e.Err }

// Busy reports whether the upstream is there, and wants fewer calls.
func (e *Away) Busy() bool {
	return e.Status == http.StatusTooManyRequests || e.Status == StatusOverloaded
}

// Refused reports whether the answer proves that nothing was done. A 502, 503 or 504 does not, even with
// a Retry-After: a proxy gives those when it loses an upstream that may have done the work.
func (e *Away) Refused() bool { return e.Status == http.StatusTooManyRequests }

// AwayBy marks err by an HTTP answer, or gives nil if that does not say that the server is down or busy.
func AwayBy(resp *http.Response, err error) *Away {
	switch resp.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout, StatusOverloaded:
	default:
		return nil
	}
	away, text := &Away{Err: err, Status: resp.StatusCode}, resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		away.After, away.Asked = time.Duration(seconds)*time.Second, true
	} else if date, err := http.ParseTime(text); err == nil {
		away.After, away.Asked = max(time.Until(date), 0), true
	}
	return away
}

// Prober is a connector whose upstream can be down as a whole.
type Prober interface {
	// Probe causes no effect, and gives an [*Away] if the upstream is down. Without ask, to connect may be enough.
	Probe(ctx context.Context, ask bool) error
}

// ConnectWithin is how long a call may take to connect. It ends before the call's
// deadline, so that a server which never answers leaves the call not done, rather than in doubt.
func ConnectWithin(deadline time.Time) time.Duration {
	const most = 10 * time.Second
	if deadline.IsZero() {
		return most
	}
	return min(most, time.Until(deadline)*4/5)
}
