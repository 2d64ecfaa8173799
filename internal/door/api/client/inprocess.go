package client

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
)

// InProcess is a transport that calls a handler directly. Each request gets the context that ctx then gives, which is
// how a caller within the process says who it is. An answer is held whole, so this does not suit a long stream.
func InProcess(handler http.Handler, ctx func() context.Context) http.RoundTripper {
	return inProcess{handler: handler, ctx: ctx}
}

type inProcess struct {
	handler http.Handler
	ctx     func() context.Context
}

func (t inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := &recorder{header: http.Header{}, status: http.StatusOK}
	t.handler.ServeHTTP(answer, r.WithContext(t.ctx()))
	if answer.status != http.StatusOK {
		answer.makeFailure()
	}
	return &http.Response{StatusCode: answer.status, Header: answer.header, Body: io.NopCloser(&answer.body), Request: r}, nil
}

// recorder holds what a handler wrote.
type recorder struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (r *recorder) Header() http.Header            { return r.header }
func (r *recorder) WriteHeader(status int)         { r.status = status }
func (r *recorder) Write(data []byte) (int, error) { return r.body.Write(data) }

// makeFailure gives the router's own answers the form of the API's errors. A redirect becomes one too, and so is never followed.
func (r *recorder) makeFailure() {
	var failure wire.Error
	_ = value.Decode(r.body.Bytes(), &failure)
	if failure.Message == "" {
		failure.Message = http.StatusText(r.status)
	}
	r.status = max(r.status, http.StatusBadRequest)
	r.body.Reset()
	r.body.WriteString(value.Text(failure))
}
