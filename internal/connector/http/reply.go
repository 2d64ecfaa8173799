package http

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// maxFailure bounds the body that a failure holds, as text and again as a field.
const maxFailure = 512 << 10

// reply is a server's answer to a call of an operation.
type reply struct {
	*endpoint
	call connector.Call
	resp *http.Response
	body content
}

func statusOf(resp *http.Response) string {
	return strings.TrimSpace(fmt.Sprint(resp.StatusCode, " ", http.StatusText(resp.StatusCode)))
}

// outcome says what a reply proves.
func (c *Connector) outcome(call connector.Call, req *http.Request, resp *http.Response) (operation.Result, error) {
	e := c.endpoints[call.Op()]
	r := reply{endpoint: e, call: call, resp: resp}
	code := resp.StatusCode
	conditional := req.Header.Get("If-None-Match") != "" || req.Header.Get("If-Modified-Since") != ""
	switch class := code / 100; {
	case code == http.StatusNotModified && conditional && isRead(e.method):
		return r.success(), nil
	case class == 3 && isRead(e.method):
		return r.failure(", and no redirect is followed; ask the operator to check the connector's url"), nil
	case class != 2 && class != 4, code == http.StatusRequestTimeout, code == connector.StatusClientClosed:
		return operation.Result{}, fmt.Errorf("the server answered %s, which does not say whether it acted", statusOf(resp))
	}
	r.body = readContent(call, resp)
	if r.body.kind == binaryBody && !e.AsBytes && len(r.body.data) <= maxBase64 {
		setBase64(as[object](r.body.value), c.scrub(string(r.body.data)))
	}
	if code >= http.StatusBadRequest {
		return r.failure(""), nil
	}
	unreadable, isUnreadable := errors.AsType[*connector.Unreadable](r.body.err)
	if r.body.err != nil && !isUnreadable {
		return operation.Result{}, fmt.Errorf("the server answered %s, but %w", statusOf(resp), r.body.err)
	}
	why, err := r.reportedFailure()
	switch {
	case err != nil:
		return operation.Result{}, fmt.Errorf("the server answered %s, but %w", statusOf(resp), err)
	case why != "":
		return r.failure(", but " + why), nil
	case isUnreadable:
		return unreadable.Succeeded(call)
	}
	if e.AsBytes {
		r.body.kind = binaryBody
		r.body.value = describeBinary(r.body.raw, exchange.MediaOf(resp).Type)
	}
	result := r.success()
	if r.body.kind == binaryBody {
		// The request's own path may hold a secret, from the connector's url.
		path, _ := e.path.fill(call.Args())
		path, _ = url.PathUnescape(path)
		result.Attachment = exchange.Attachment(resp, r.body.raw, path)
	}
	return result, nil
}

func (r reply) success() operation.Result {
	switch {
	case len(r.ResponseHeaders) > 0 || r.body.kind == noBody:
		return operation.Result{Structured: r.fields()}
	case r.body.kind == textBody:
		return operation.Result{Content: []any{operation.TextBlock(as[string](r.body.value))}}
	}
	return operation.Result{Structured: r.body.value}
}

func (r reply) failure(remark string) operation.Result {
	text := "the server answered " + statusOf(r.resp) + remark
	switch {
	case r.body.err != nil:
		text += "\n" + r.body.err.Error()
	case len(r.body.data) > maxFailure:
		text += fmt.Sprintf("\nIts body of %d bytes is too large to keep.", len(r.body.data))
		r.body.kind = noBody
	case r.body.kind == textBody || r.body.kind == jsonBody:
		text += "\n" + string(r.body.data)
	}
	result := operation.Failure(strings.TrimSpace(text))
	result.Structured = r.fields()
	return result
}

// fields gives the status, the chosen headers, and the body if there is one that can be read.
func (r reply) fields() object {
	fields := object{"status": value.Int(int64(r.resp.StatusCode)).Number()}
	if r.body.kind != noBody {
		fields["body"] = r.body.value
	} else if r.resp.StatusCode >= http.StatusBadRequest && r.body.err == nil && len(r.body.data) == 0 {
		fields["body"] = ""
	}
	if len(r.ResponseHeaders) > 0 {
		fields["headers"] = r.headerValues(r.ResponseHeaders)
	}
	return fields
}

// headerValues gives those of the named headers that the reply has, by their names in lower case.
func (r reply) headerValues(names []string) object {
	found := object{}
	for _, name := range names {
		if lines := r.resp.Header.Values(name); len(lines) > 0 {
			found[strings.ToLower(name)] = headerText(strings.Join(lines, ", "))
		}
	}
	return found
}
