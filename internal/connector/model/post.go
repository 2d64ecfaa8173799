package model

import (
	"bytes"
	"context"
	"net/http"
	"time"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/kernel/operation"
)

// Probe tries the provider's address.
func (c *Connector) Probe(ctx context.Context, ask bool) error {
	to, err := c.resolve(ctx)
	if err != nil {
		return err
	}
	return exchange.Probe(ctx, c.transport, to.url(c.api.path), ask)
}

func (c *Connector) send(ctx context.Context, to endpoint, format string, deadline time.Time, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.url(format), bytes.NewReader(body))
	if err != nil {
		return nil, &connector.NotDone{Err: errURL}
	}
	request.Header = to.header.Clone()
	return exchange.Send(c.transport, request, deadline)
}

// post gives the body of a successful answer.
func (c *Connector) post(ctx context.Context, to endpoint, format string, call connector.Call, request []byte) ([]byte, error) {
	response, err := c.send(ctx, to, format, call.Deadline, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := exchange.Read(call, response, operation.MaxResult)
	if response.StatusCode/100 != 2 {
		return nil, readFault(response, body, to).forGate()
	}
	if err != nil {
		return nil, err
	}
	return body, call.MakeRoomFor(body)
}
