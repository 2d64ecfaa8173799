package telemetry

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"

	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	resource "go.opentelemetry.io/proto/slim/otlp/resource/v1"
	trace "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"behest/internal/load/config"
)

// errRejected marks spans that the collector will never take, which OTLP forbids sending again.
var errRejected = errors.New("the collector rejected some spans")

var (
	client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	// idField finds the fields that OTLP's JSON has in hexadecimal, where protobuf's own has base64.
	idField = regexp.MustCompile(`("(?:traceId|spanId|parentSpanId)":\s*")([^"]*)`)
)

// encode gives an export request. TracesData has the same fields, and needs no gRPC.
func (c *Collector) encode(spans []*trace.Span, version string) (body []byte, mediaType string, err error) {
	from := &resource.Resource{}
	about := map[string]string{"service.version": version}
	maps.Copy(about, c.Resource)
	for _, key := range slices.Sorted(maps.Keys(about)) {
		from.Attributes = append(from.Attributes, attribute(key, about[key]))
	}
	scoped := &trace.ScopeSpans{Scope: &common.InstrumentationScope{Name: "behest", Version: version}, Spans: spans}
	data := &trace.TracesData{ResourceSpans: []*trace.ResourceSpans{{Resource: from, ScopeSpans: []*trace.ScopeSpans{scoped}}}}
	if c.Protocol != config.OTLPJSON {
		body, err = proto.Marshal(data)
		return body, "application/x-protobuf", err
	}
	body, err = protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(data)
	return idField.ReplaceAllFunc(body, func(field []byte) []byte {
		parts := idField.FindSubmatch(field)
		id, _ := base64.StdEncoding.DecodeString(string(parts[2]))
		return fmt.Appendf(nil, "%s%x", parts[1], id)
	}), "application/json", err
}

func (t *Tracer) export(ctx context.Context, c *Collector, spans []*trace.Span) error {
	address, headers, err := c.resolved(ctx, t.Resolve)
	if err != nil {
		return err
	}
	body, mediaType, err := c.encode(spans, t.Version)
	if err != nil {
		return fmt.Errorf("%w: %w", errRejected, err)
	}
	header := http.Header{"Content-Type": {mediaType}, "User-Agent": {"Behest"}}
	for name, setting := range headers {
		header.Set(name, setting)
	}
	if c.Gzip {
		body = compress(body)
		header.Set("Content-Encoding", "gzip")
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil || request.URL.Host == "" {
		return errors.New("the collector's endpoint must be a URL like http://127.0.0.1:4318")
	}
	request.Header = header
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // without the URL, which may hold a secret
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 1<<16)
	switch code := response.StatusCode; {
	case code/100 == 2:
		return nil
	case code == http.StatusTooManyRequests || code >= http.StatusBadGateway && code <= http.StatusGatewayTimeout:
		return fmt.Errorf("the collector answered %d %s", code, http.StatusText(code))
	default:
		return fmt.Errorf("%w with %d %s", errRejected, code, http.StatusText(code))
	}
}

func compress(body []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	// Neither can fail on a buffer.
	_, _ = w.Write(body)
	_ = w.Close()
	return packed.Bytes()
}
