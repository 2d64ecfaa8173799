package model

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

const (
	maxSends = 4
	maxWait  = time.Minute
	// statusOverloaded is Anthropic's.
	statusOverloaded = 529
)

// fault is an answer other than success.
type fault struct {
	status               int
	message, code, param string
	retryAfter           string
}

func (f *fault) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("the provider answered %d: %.1000s", f.status, f.message), ": ")
}

func readFault(response *http.Response, body []byte, to endpoint) *fault {
	parsed, _ := value.Parse(body)
	outer, _ := parsed.(object)
	detail, _ := outer["error"].(object)
	f := &fault{status: response.StatusCode, retryAfter: response.Header.Get("Retry-After")}
	f.code, _ = detail["code"].(string)
	f.param, _ = detail["param"].(string)
	if f.message, _ = detail["message"].(string); f.message == "" {
		f.message = strings.ToValidUTF8(string(body), "")
	}
	f.message = strings.TrimSpace(to.hide(f.message))
	return f
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// post gives the body of a successful answer.
func (c *Connector) post(ctx context.Context, to endpoint, deadline time.Time, request object) ([]byte, error) {
	data := value.Text(request)
	for sends := 1; ; sends++ {
		body, err := c.send(ctx, to, deadline, data)
		f, ok := errors.AsType[*fault](err)
		switch {
		case !ok:
			return body, err
		case f.status == http.StatusTooManyRequests || f.status == http.StatusServiceUnavailable || f.status == statusOverloaded:
			wait := time.Second << (sends - 1)
			if seconds, err := strconv.ParseUint(f.retryAfter, 10, 32); err == nil {
				wait = time.Duration(seconds) * time.Second
			} else if at, err := http.ParseTime(f.retryAfter); err == nil {
				wait = max(0, time.Until(at))
			}
			late := !deadline.IsZero() && time.Until(deadline) <= wait
			if sends == maxSends || wait > maxWait || late || c.wait(ctx, wait) != nil {
				return nil, &connector.NotDone{Err: fmt.Errorf("%w; try again later", f)}
			}
		case f.status < http.StatusInternalServerError:
			return nil, &connector.NotDone{Err: f}
		default:
			return nil, f
		}
	}
}

func (c *Connector) send(ctx context.Context, to endpoint, deadline time.Time, data string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.url, strings.NewReader(data))
	if err != nil {
		return nil, &connector.NotDone{Err: errURL}
	}
	request.Header = to.header
	response, err := exchange.Send(c.transport, request, deadline)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := exchange.Read(response, operation.MaxResult)
	if response.StatusCode/100 != 2 {
		return nil, readFault(response, body, to)
	}
	return body, err
}
