package http

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// Limits on waiting out a 429.
const (
	maxSends = 5
	maxWait  = time.Minute
)

// Do sends a call once, and again only after a 429 or a rejected token, by which
// the server says that it did nothing. It awaits a reply until ctx ends, even past
// the call's deadline, since a late outcome settles a doubt.
func (c *Connector) Do(ctx context.Context, call connector.Call) (operation.Result, error) {
	for sends := 1; ; sends++ {
		resp, err := c.send(ctx, call)
		if err != nil {
			return operation.Result{}, err
		}
		if resp.StatusCode != http.StatusTooManyRequests {
			defer resp.Body.Close()
			return result(c.endpoints[call.Op()].method, resp)
		}
		resp.Body.Close()
		now := c.now()
		pause := retryAfter(resp.Header, now, sends)
		late := !call.Deadline.IsZero() && !now.Add(pause).Before(call.Deadline)
		if sends == maxSends || pause > maxWait || late || c.wait(ctx, pause) != nil {
			return operation.Result{}, &connector.NotDone{
				Err: fmt.Errorf("the server answered 429 Too Many Requests; try again in %s", pause.Round(time.Second)),
			}
		}
	}
}

// send makes the request with the current token, if there is one, and after a 401 once more with a new one.
func (c *Connector) send(ctx context.Context, call connector.Call) (*http.Response, error) {
	for rejected := ""; ; {
		req, err := c.request(ctx, call)
		token := ""
		if err == nil && c.bearer != nil {
			token, err = c.bearer(ctx, rejected)
			if req.Header.Set("Authorization", "Bearer "+token); !httpguts.ValidHeaderFieldValue(token) {
				err = errors.New("the provider's token holds a character that HTTP forbids")
			}
		}
		if err != nil {
			return nil, &connector.NotDone{Err: err}
		}
		resp, err := exchange.Send(c.transport, req, call.Deadline)
		if err != nil || token == "" || resp.StatusCode != http.StatusUnauthorized {
			return resp, err
		}
		if resp.Body.Close(); rejected != "" {
			return nil, &connector.NotDone{Err: errors.New("the server answered 401 Unauthorized, to a new token too; check the connector's auth")}
		}
		rejected = token
	}
}

// retryAfter is the wait that the server asks for, or else one that doubles from a second.
func retryAfter(header http.Header, now time.Time, sends int) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(text); err == nil {
		return max(date.Sub(now), 0)
	}
	return time.Second << (sends - 1)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// result says what a reply proves. Its errors quote nothing of the reply, which
// may echo a credential.
func result(method string, resp *http.Response) (operation.Result, error) {
	code := resp.StatusCode
	class, status := code/100, strings.TrimSpace(fmt.Sprint(code, " ", http.StatusText(code)))
	fields := object{"status": value.Int(int64(code)).Number()}
	if class == 3 && isRead(method) {
		failure := operation.Failure("the server answered " + status + ", and no redirect is followed; ask the operator to check the connector's url")
		failure.Structured = fields
		return failure, nil
	}
	if class != 2 && class != 4 || code == http.StatusRequestTimeout {
		return operation.Result{}, fmt.Errorf("the server answered %s, which does not say whether it acted", status)
	}
	data, err := exchange.Read(resp, operation.MaxResult)
	if err != nil {
		return operation.Result{}, fmt.Errorf("the server answered %s, but %w", status, err)
	}
	text := strings.ToValidUTF8(string(data), "\uFFFD")
	parsed, err := value.Parse(data)
	isJSON := err == nil && parsed != nil
	switch {
	case class == 4:
		failure := operation.Failure(strings.TrimSpace("the server answered " + status + "\n" + text))
		if failure.Structured, fields["body"] = fields, text; isJSON {
			fields["body"] = parsed
		}
		return failure, nil
	case len(data) == 0:
		return operation.Result{Structured: fields}, nil
	case isJSON:
		return operation.Result{Structured: parsed}, nil
	}
	return operation.Result{Content: []any{operation.TextBlock(text)}}, nil
}
