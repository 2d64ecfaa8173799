package http

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// Do sends a call once, and again only after a rejected token, by which the server
// says that it did nothing. It awaits a reply until ctx ends, even past the call's
// deadline, since a late outcome settles a doubt.
func (c *Connector) Do(ctx context.Context, call connector.Call) (operation.Result, error) {
	resp, err := c.send(ctx, call)
	if err != nil {
		return operation.Result{}, err
	}
	defer resp.Body.Close()
	away := connector.AwayBy(resp, nil)
	if away != nil && away.Refused() {
		away.Err = fmt.Errorf("the server answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
		return operation.Result{}, &connector.NotDone{Err: away}
	}
	outcome, err := result(c.endpoints[call.Op()].method, resp)
	if away != nil {
		away.Err = err
		return outcome, away
	}
	return outcome, err
}

// Probe tries the connector's url.
func (c *Connector) Probe(ctx context.Context, ask bool) error {
	base, err := c.target(ctx, message{})
	if err != nil {
		return err
	}
	return exchange.Probe(ctx, c.transport, base.String(), ask)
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
