package http

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
)

// request builds a call's request. None of its errors holds a resolved setting.
func (c *Connector) request(ctx context.Context, call connector.Call) (*http.Request, error) {
	e := c.endpoints[call.Op()]
	if e == nil {
		return nil, fmt.Errorf("there is no operation %q; `behest ops` lists them", call.Op())
	}
	m, err := e.message(call.Args())
	if err != nil {
		return nil, fmt.Errorf("%w; correct the arguments", err)
	}
	if err := c.checkAddress(e, m.path); err != nil {
		return nil, fmt.Errorf("%w; correct the arguments", err)
	}
	// It cannot fail, as the method was checked and the URL is set below.
	req, _ := http.NewRequestWithContext(ctx, e.method, "", bytes.NewReader(m.body))
	req.URL, err = c.target(ctx, m)
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", exchange.UserAgent)
	req.Header.Set("Accept", "application/json, */*;q=0.5")
	// What Behest or the operator sets comes later, and so has the last word.
	maps.Copy(req.Header, m.header)
	if m.body != nil {
		req.Header.Set("Content-Type", e.media)
	}
	if m.upload != nil {
		req.Header.Set("Content-Type", m.upload.media)
	}
	if user := req.URL.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	for name, setting := range c.headers {
		text, err := c.resolve(ctx, setting)
		if err != nil {
			return nil, err
		}
		req.Header.Set(name, text)
	}
	if call.KeyHeader != "" {
		req.Header.Set(call.KeyHeader, call.Key)
	}
	for name, texts := range req.Header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(texts[0]) {
			return nil, errors.New("a header holds a line break or another character that HTTP forbids; " +
				"check the connector's headers and credentials")
		}
	}
	req.Host = req.Header.Get("Host")
	if m.upload != nil && m.upload.size() > 0 {
		req.Body = m.upload.open(call)
		req.GetBody = nil
		req.ContentLength = m.upload.size()
	}
	return req, nil
}

func (c *Connector) target(ctx context.Context, m message) (*url.URL, error) {
	text, err := c.resolve(ctx, c.url)
	if err != nil {
		return nil, err
	}
	u, err := parseBase(text)
	if err != nil {
		return nil, err
	}
	for fixed := range u.Query() {
		for name := range m.query {
			if stem(name) == stem(fixed) {
				return nil, fmt.Errorf("the connector's url sets %q; leave that argument out", name)
			}
		}
	}
	u.RawPath = strings.TrimRight(u.EscapedPath(), "/") + m.path
	u.Path, _ = url.PathUnescape(u.RawPath)
	u.RawQuery = strings.Trim(u.RawQuery+"&"+strings.ReplaceAll(m.query.Encode(), "+", "%20"), "&")
	return u, nil
}

func parseBase(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || strings.ContainsAny(text, "# ") {
		return nil, errors.New("the connector's url is not an http or https address; " +
			"write one such as https://api.example.com/v1, with no space or #")
	}
	return u, nil
}
