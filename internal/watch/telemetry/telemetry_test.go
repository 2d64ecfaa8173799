package telemetry

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"behest/internal/load/config"
	"behest/internal/record/entry"
)

func TestStandardVariables(t *testing.T) {
	const base = "OTEL_EXPORTER_OTLP_ENDPOINT=http://c.test/otel/ "
	file := &config.Traces{Endpoint: "http://file.test", Sample: 1}
	for _, c := range []struct {
		file      *config.Traces
		env, want string
	}{
		{nil, "OTEL_SERVICE_NAME=x", "off"},
		{nil, base, "http://c.test/otel/v1/traces map[] 1 10s map[service.name:behest]"},
		{nil, base + "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://t.test/in", "http://t.test/in "},
		{nil, "OTEL_TRACES_EXPORTER=otlp", "http://localhost:4318/v1/traces"},
		{nil, base + "OTEL_EXPORTER_OTLP_HEADERS=a=b%20c,d=e+f= OTEL_EXPORTER_OTLP_TIMEOUT=500", "map[a:b c d:e+f=] 1 500ms"},
		{nil, base + "OTEL_RESOURCE_ATTRIBUTES=service.name=a,team=b OTEL_SERVICE_NAME=c", "map[service.name:c team:b]"},
		{nil, base + "OTEL_TRACES_SAMPLER=parentbased_traceidratio OTEL_TRACES_SAMPLER_ARG=0.25", " 0.25 "},
		{nil, base + "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "use http/protobuf"},
		{nil, base + "OTEL_EXPORTER_OTLP_HEADERS=Bearer", "must be like key=value"},
		{nil, base + "OTEL_TRACES_EXPORTER=none", "off"},
		{file, "OTEL_SDK_DISABLED=TRUE", "off"},
		{file, base + "OTEL_EXPORTER_OTLP_HEADERS=key=theirs", " map[] 1 "},
	} {
		env := map[string]string{}
		for _, pair := range strings.Fields(c.env) {
			name, setting, _ := strings.Cut(pair, "=")
			env[name] = setting
		}
		got := "off"
		if collector, err := collectorOf(c.file, func(name string) string { return env[name] }); err != nil {
			got = err.Error()
		} else if collector != nil {
			got = fmt.Sprintln(collector.URL, collector.Headers, collector.Sample, collector.Timeout, collector.Resource)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.env, got, c.want)
		}
	}
}

func TestSamplingKeepsItsShare(t *testing.T) {
	for _, share := range []float64{0, 0.1, 1} {
		c, kept := &Collector{Traces: config.Traces{Sample: share}}, 0.0
		for i := range 5000 {
			if c.samples(fmt.Sprint("tree", i)) {
				kept++
			}
		}
		if kept < 4500*share || kept > 5500*share {
			t.Errorf("%v of 5000 were kept at %v", kept, share)
		}
	}
}

func TestOperationLabelsAreBounded(t *testing.T) {
	registry := prometheus.NewRegistry()
	counts, random := newTally(registry), rand.New(rand.NewPCG(1, 2))
	for range 5 * maxOps {
		counts.add(entry.Entry{Subject: entry.Subject{Kind: entry.CallIntent, Op: fmt.Sprint("erp.op", random.Int())}})
	}
	families, _ := registry.Gather()
	var series, total int
	for _, f := range families {
		for _, m := range f.Metric {
			if f.GetName() == "behest_decisions_total" {
				series, total = series+1, total+int(m.Counter.GetValue())
			}
		}
	}
	if series != maxOps+1 || total != 5*maxOps {
		t.Fatalf("%d series count %d decisions", series, total)
	}
}

func TestSpansOfRetriesChildrenAndDoubts(t *testing.T) {
	const root, child = "run_t", "run_t_2"
	w, named := newOpenSpans(), map[string]string{}
	var got []string
	subjects := []entry.Subject{
		{Kind: entry.RunIssued, Run: root},
		{Kind: entry.StepStarted, Run: root, Step: "all"},
		{Kind: entry.StepStarted, Run: root, Step: "all[0].pay"},
		{Kind: entry.StepStarted, Run: root, Step: "all[0].pay"},
		{Kind: entry.RunIssued, Run: child, Step: "all[0].pay"},
		{Kind: entry.CallIntent, Run: child, Effect: "e", Op: "bank.pay"},
		{Kind: entry.CallDoubt, Run: child, Effect: "e", Op: "bank.pay"},
		{Kind: entry.CallDoubt, Run: child, Effect: "e", Op: "bank.pay", State: "closed"},
		{Kind: entry.RunEnded, Run: child, State: "failed"},
		{Kind: entry.StepEnded, Run: root, Step: "all[0].pay", State: "failed"},
		{Kind: entry.RunEnded, Run: root, State: "revoked"},
		{Kind: entry.RunResumed, Run: root},
		{Kind: entry.StepEnded, Run: root, Step: "tell", State: "skipped"},
	}
	for i, subject := range subjects {
		named[string(spanID("t", int64(i+1)))] = fmt.Sprint(i + 1)
		for _, s := range w.add(entry.Entry{Tree: "t", Seq: int64(i + 1), At: time.Unix(int64(i+1), 0), Subject: subject}) {
			got = append(got, fmt.Sprintf("%s %s-%d in %s: %s", s.Name, named[string(s.SpanId)], s.EndTimeUnixNano/1e9, named[string(s.ParentSpanId)], s.Status.GetMessage()))
		}
	}
	want := []string{"step all[0].pay 3-4 in 2: failed", "call bank.pay 6-8 in 5: in_doubt", "run 5-9 in 4: failed", "step all[0].pay 4-10 in 2: failed",
		"step all 2-11 in 1: ", "run 1-11 in : ", "step tell 13-13 in 12: "}
	if !slices.Equal(got, want) {
		t.Fatalf("got\n%s", strings.Join(got, "\n"))
	}
}
