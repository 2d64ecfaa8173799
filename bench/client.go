package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"behest/bench/part"
)

// revision is the newest that every peer speaks.
const revision = "2025-11-25"

type object = map[string]any

// client speaks JSON over HTTP to one server.
type client struct {
	ctx    context.Context
	http   *http.Client
	url    string
	header http.Header
}

func (r *rig) client(url, token string) *client {
	c := &client{
		ctx:    r.ctx,
		url:    url,
		header: http.Header{"Content-Type": {"application/json"}},
		http:   &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}},
	}
	if token != "" {
		c.header.Set("Authorization", "Bearer "+token)
	}
	r.undo = append(r.undo, c.http.CloseIdleConnections)
	return c
}

func (c *client) send(method, path string, body []byte) ([]byte, http.Header, error) {
	request, err := http.NewRequestWithContext(c.ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	request.Header = c.header
	response, err := c.http.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, nil, fmt.Errorf("%s %s answered %s: %.1000s", method, request.URL.Path, response.Status, text)
	}
	return text, response.Header, nil
}

func (c *client) get(path string) (gjson.Result, error) {
	text, _, err := c.send(http.MethodGet, path, nil)
	return gjson.ParseBytes(text), err
}

func (c *client) post(path string, in object) (gjson.Result, error) {
	text, err := c.postText(path, in)
	return gjson.ParseBytes(text), err
}

func (c *client) postText(path string, in object) ([]byte, error) {
	body, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	text, _, err := c.send(http.MethodPost, path, body)
	return text, err
}

// agent is an MCP client that does as little as it can, since its own time is part of every side's figure.
type agent struct {
	*client
	tool string
}

func (r *rig) agent(url, token, tool string) (*agent, error) {
	a := &agent{r.client(url, token), tool}
	a.header.Set("Accept", "application/json, text/event-stream")
	_, header, err := a.send(http.MethodPost, "", []byte(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"`+
		revision+`","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`))
	if err != nil {
		return nil, err
	}
	a.header.Set("Mcp-Protocol-Version", revision)
	if session := header.Get("Mcp-Session-Id"); session != "" {
		a.header.Set("Mcp-Session-Id", session)
	}
	_, err = a.post("", object{"jsonrpc": "2.0", "method": "notifications/initialized"})
	return a, err
}

// invoices makes each payment a new one, so that none is answered from memory.
var invoices atomic.Int64

// pay makes one call, and fails unless the bank's own receipt for it comes back.
func (a *agent) pay() error {
	n := invoices.Add(1)
	memo := fmt.Sprint("Invoice ", n)
	call := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, n, a.tool, payment(memo))
	text, _, err := a.send(http.MethodPost, "", call)
	if err != nil {
		return err
	}
	if !bytes.Contains(text, []byte(part.Receipt(memo))) {
		return fmt.Errorf("the call was not carried out: %.1000s", text)
	}
	return nil
}

func payment(memo string) string {
	return `{"iban":"DE02120300000000202051","amount":123.45,"currency":"EUR","memo":"` + memo + `"}`
}
