package load

import (
	"strconv"

	"behest/internal/kernel/expr"
)

// The encodings of OTLP over HTTP.
const (
	OTLPProtobuf = "http/protobuf"
	OTLPJSON     = "http/json"
)

// Telemetry is the `telemetry` key. Its texts may hold credential://NAME.
type Telemetry struct {
	// MetricsToken, if set, takes the place of the one derived for the home.
	MetricsToken string
	// Traces is nil unless the file names a collector.
	Traces *Traces
}

// Traces says where spans go.
type Traces struct {
	// Endpoint is the collector's base URL.
	Endpoint, Protocol string
	Headers            map[string]string
	// Sample is the share of runs that are traced.
	Sample float64
}

func (g *grants) telemetry(n *node) (t Telemetry) {
	if !g.object(n, "metrics", "traces") {
		return t
	}
	if metrics := n.get("metrics"); g.object(metrics, "token!") {
		t.MetricsToken = g.reference(metrics.get("token"))
	}
	traces := n.get("traces")
	if !g.object(traces, "endpoint!", "protocol", "headers", "sample") {
		return t
	}
	t.Traces = &Traces{Endpoint: g.address(traces.get("endpoint")), Protocol: g.choice(traces.get("protocol"), OTLPProtobuf, OTLPJSON),
		Headers: g.settings(traces.get("headers")), Sample: 1}
	if sample := traces.get("sample"); sample != nil {
		share, err := strconv.ParseFloat(expr.AsText(sample.v), 64)
		if t.Traces.Sample = share; err != nil || !(share >= 0 && share <= 1) {
			g.wrong(sample, "a number from 0 to 1", "0.1")
		}
	}
	return t
}
