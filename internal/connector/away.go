package connector

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"
)

// StatusOverloaded is how Anthropic says that it has too many requests in all.
const StatusOverloaded = 529

// StatusClientClosed is how a proxy says that it stopped waiting for a server that may still act.
const StatusClientClosed = 499

// Away marks a failure that another try may mend: the upstream cannot be reached, says that it is
// down or busy, or has forgotten a token or a session. See [NotDone] for what it proves.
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
func (e *Away) Busy() bool { return e.Refused() || e.Status == StatusOverloaded }

// Refused reports whether the answer throttles the caller. A 502, 503 or 504 does not, even with
// a Retry-After: a proxy gives those when it loses an upstream that may have done the work.
// [AwayBy] marks a 403 only if it throttles.
func (e *Away) Refused() bool {
	return e.Status == http.StatusTooManyRequests || e.Status == http.StatusForbidden
}

// AwayBy marks err by an HTTP answer, or gives nil if that does not say that the server is down or busy.
func AwayBy(resp *http.Response, err error) *Away {
	switch resp.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout, StatusOverloaded:
	case http.StatusForbidden:
		// GitHub throttles with 403, and only these headers tell that from a lack of rights.
		if resp.Header.Get("Retry-After") == "" && !quotaSpent(resp.Header) {
			return nil
		}
	default:
		return nil
	}
	away := &Away{Err: err, Status: resp.StatusCode}
	away.After, away.Asked = askedWait(resp.Header)
	return away
}

func quotaSpent(header http.Header) bool { return header.Get("X-Ratelimit-Remaining") == "0" }

// askedWait reads Retry-After, or else the time at which a spent quota is renewed.
func askedWait(header http.Header) (wait time.Duration, asked bool) {
	text := header.Get("Retry-After")
	seconds, err := strconv.ParseUint(text, 10, 32)
	if err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second, true
	}
	if date, err := http.ParseTime(text); err == nil {
		return max(time.Until(date), 0), true
	}
	// GitHub gives seconds since 1970. A count of seconds or of milliseconds, as others give, names no wait here.
	reset, err := strconv.ParseUint(header.Get("X-Ratelimit-Reset"), 10, 32)
	if err != nil || !quotaSpent(header) {
		return 0, false
	}
	wait = time.Until(time.Unix(int64(reset), 0))
	return max(wait, 0), wait > 0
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
