package model

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"behest/internal/connector"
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

func readFault(status int, body []byte, to endpoint) *fault {
	parsed, _ := value.Parse(body)
	outer, _ := parsed.(object)
	detail, _ := outer["error"].(object)
	f := &fault{status: status}
	f.code, _ = detail["code"].(string)
	f.param, _ = detail["param"].(string)
	if f.message, _ = detail["message"].(string); f.message == "" {
		f.message = strings.ToValidUTF8(string(body), "")
	}
	f.message = strings.TrimSpace(to.hide(f.message))
	return f
}

// A connection is never reused, so one that had gone stale cannot leave a call in doubt.
func newClient() *http.Client {
	return &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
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
	data := []byte(value.Text(request))
	late := func(wait time.Duration) bool { return !deadline.IsZero() && time.Until(deadline) <= wait }
	for sends := 1; ; sends++ {
		if late(0) {
			return nil, &connector.NotDone{Err: errors.New("the call's deadline passed before it was sent")}
		}
		body, err := c.send(ctx, to, data)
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
			if sends == maxSends || wait > maxWait || late(wait) || c.wait(ctx, wait) != nil {
				return nil, &connector.NotDone{Err: fmt.Errorf("%w; try again later", f)}
			}
		case f.status < http.StatusInternalServerError:
			return nil, &connector.NotDone{Err: f}
		default:
			return nil, f
		}
	}
}

// send takes it that a request may have arrived as soon as it had a connection.
func (c *Connector) send(ctx context.Context, to endpoint, data []byte) ([]byte, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	failed := func(err error) error {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		if !connected.Load() {
			return &connector.NotDone{Err: errors.New("the provider cannot be reached: " + to.hide(err.Error()))}
		}
		return errors.New("the provider's reply was lost: " + to.hide(err.Error()))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.url, bytes.NewReader(data))
	if err != nil {
		return nil, failed(err)
	}
	request.Header = to.header
	response, err := c.client.Do(request)
	if err != nil {
		return nil, failed(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, operation.MaxResult+1))
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		f := readFault(response.StatusCode, body, to)
		f.retryAfter = response.Header.Get("Retry-After")
		return nil, f
	case err != nil:
		return nil, failed(err)
	case len(body) > operation.MaxResult:
		return nil, fmt.Errorf("%w: it is larger than %d MiB", connector.ErrUnreadable, operation.MaxResult>>20)
	}
	return body, nil
}
