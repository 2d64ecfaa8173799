package config

import (
	"math"
	"strconv"

	"behest/internal/kernel/expr"
	"behest/internal/load/syntax"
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

func (r *reader) telemetry(n *syntax.Node) Telemetry {
	r.Object(n, "metrics", "traces")
	metrics := n.Get("metrics")
	r.Object(metrics, "token!")
	return Telemetry{
		MetricsToken: r.credential(metrics.Get("token")),
		Traces:       r.traces(n.Get("traces")),
	}
}

func (r *reader) traces(n *syntax.Node) *Traces {
	if !r.Object(n, "endpoint!", "protocol", "headers", "sample") {
		return nil
	}
	return &Traces{
		Endpoint: r.address(n.Get("endpoint")),
		Protocol: r.Choice(n.Get("protocol"), OTLPProtobuf, OTLPJSON),
		Headers:  r.settings(n.Get("headers")),
		Sample:   r.sample(n.Get("sample")),
	}
}

func (r *reader) sample(n *syntax.Node) float64 {
	if n == nil {
		return 1
	}
	share, err := strconv.ParseFloat(expr.AsText(n.Value), 64)
	if err != nil || math.IsNaN(share) || share < 0 || share > 1 {
		r.Wrong(n, "a number from 0 to 1", "0.1")
	}
	return share
}
