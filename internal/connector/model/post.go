package model

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// fault is an answer other than success.
type fault struct {
	status               int
	message, code, param string
	// away is set if the provider is down or busy.
	away *connector.Away
}

func (f *fault) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("the provider answered %d: %.1000s", f.status, f.message), ": ")
}

func readFault(response *http.Response, body []byte, to endpoint) *fault {
	parsed, _ := value.Parse(body)
	outer, _ := parsed.(object)
	detail, _ := outer["error"].(object)
	f := &fault{status: response.StatusCode}
	f.code, _ = detail["code"].(string)
	f.param, _ = detail["param"].(string)
	if f.message, _ = detail["message"].(string); f.message == "" {
		f.message = strings.ToValidUTF8(string(body), "")
	}
	f.message = strings.TrimSpace(to.hide(f.message))
	// OpenAI answers 429 to an account that is out of credit too, which no wait mends.
	if f.code != "insufficient_quota" {
		f.away = connector.AwayBy(response, f)
	}
	return f
}

// refused reports whether the provider did no work.
func (f *fault) refused() bool {
	return f.status < http.StatusInternalServerError || f.status == http.StatusServiceUnavailable || f.status == connector.StatusOverloaded
}

// proof is the fault as the gate is to take it.
func (f *fault) proof() (err error) {
	if err = f; f.away != nil {
		err = f.away
	}
	if f.refused() {
		return &connector.NotDone{Err: err}
	}
	return err
}

// Probe tries the provider's address.
func (c *Connector) Probe(ctx context.Context, ask bool) error {
	to, err := c.resolve(ctx, c.api.path)
	if err != nil {
		return err
	}
	return exchange.Probe(ctx, c.transport, to.url, ask)
}

// post gives the body of a successful answer.
func (c *Connector) post(ctx context.Context, to endpoint, deadline time.Time, turn object) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.url, strings.NewReader(value.Text(turn)))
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
		return nil, readFault(response, body, to).proof()
	}
	return body, err
}
