package telemetry

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"behest/internal/load/config"
)

const tracesPath = "/v1/traces"

// Collector is where spans go, and how.
type Collector struct {
	config.Traces
	// URL is the whole address that the variables give. It is empty where the file gives an Endpoint.
	URL      string
	Timeout  time.Duration
	Gzip     bool
	Resource map[string]string
}

// collectorOf reads OpenTelemetry's standard variables. The file's collector, if there is one, takes the place
// of theirs and gets none of their headers. It gives nil where tracing is off.
func collectorOf(file *config.Traces, getenv func(string) string) (*Collector, error) {
	otlp := func(name string) string {
		return cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	exporter := strings.ToLower(getenv("OTEL_TRACES_EXPORTER"))
	switchedOff := strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true") || exporter == "none"
	named := file != nil || otlp("ENDPOINT") != "" || exporter == "otlp"
	if switchedOff || !named {
		return nil, nil
	}
	c := &Collector{Timeout: 10 * time.Second, Gzip: otlp("COMPRESSION") == "gzip"}
	if ms, err := strconv.ParseUint(otlp("TIMEOUT"), 10, 31); err == nil && ms > 0 {
		c.Timeout = time.Duration(ms) * time.Millisecond
	}
	var err error
	c.Resource, err = pairs(getenv("OTEL_RESOURCE_ATTRIBUTES"))
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES %w", err)
	}
	c.Resource["service.name"] = cmp.Or(getenv("OTEL_SERVICE_NAME"), c.Resource["service.name"], "behest")
	if file != nil {
		c.Traces = *file
		return c, nil
	}
	c.Protocol = otlp("PROTOCOL")
	c.Sample = share(getenv("OTEL_TRACES_SAMPLER"), getenv("OTEL_TRACES_SAMPLER_ARG"))
	c.URL = cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), under(cmp.Or(otlp("ENDPOINT"), "http://localhost:4318")))
	if c.Protocol != "" && c.Protocol != config.OTLPProtobuf && c.Protocol != config.OTLPJSON {
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %s; use %s or %s, which a collector takes on port 4318",
			c.Protocol, config.OTLPProtobuf, config.OTLPJSON)
	}
	c.Headers, err = pairs(otlp("HEADERS"))
	if err != nil {
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_HEADERS %w", err)
	}
	return c, nil
}

func under(base string) string { return strings.TrimRight(base, "/") + tracesPath }

// Resolver fills credential://NAME in a setting.
type Resolver func(ctx context.Context, setting string) (string, error)

// resolved fills in the credentials of the file's collector.
func (c *Collector) resolved(ctx context.Context, resolve Resolver) (address string, headers map[string]string, err error) {
	if c.Endpoint == "" {
		return c.URL, c.Headers, nil
	}
	headers = map[string]string{}
	for name, setting := range c.Headers {
		headers[name], err = resolve(ctx, setting)
		if err != nil {
			return "", nil, err
		}
	}
	address, err = resolve(ctx, c.Endpoint)
	return under(strings.TrimSuffix(address, tracesPath)), headers, err
}

// pairs reads key=value,key=value with values in percent-encoding. Its error does not quote them.
func pairs(text string) (map[string]string, error) {
	all := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, encoded, found := strings.Cut(pair, "=")
		decoded, err := url.PathUnescape(strings.TrimSpace(encoded))
		key = strings.TrimSpace(key)
		if !found || key == "" || err != nil {
			return nil, errors.New("must be like key=value,key=value, with % written as %25")
		}
		all[key] = strings.ToValidUTF8(decoded, "\ufffd")
	}
	return all, nil
}

// share gives the part of all trees that a sampler takes.
func share(sampler, argument string) float64 {
	ratio, err := strconv.ParseFloat(argument, 64)
	isRatio := err == nil && ratio >= 0 && ratio <= 1
	sampler = strings.TrimPrefix(strings.ToLower(sampler), "parentbased_")
	switch {
	case sampler == "always_off":
		return 0
	case sampler == "traceidratio" && isRatio:
		return ratio
	}
	return 1
}

// samples reports whether a tree is among those that are traced.
func (c *Collector) samples(tree string) bool {
	return float64(binary.BigEndian.Uint64(traceID(tree)[8:])>>11)/(1<<53) < c.Sample
}
