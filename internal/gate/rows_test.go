package gate_test

import (
	"runtime"
	"strings"
	"testing"

	"behest/internal/connector"
	"behest/internal/gate/gatetest"
	"behest/internal/kernel/value"
	"behest/internal/record/tree"
)

func TestACallOfManySmallRowsAllocatesAFewTimesWhatTheyTake(t *testing.T) {
	h := gatetest.New(t, `
connectors: {bank: {mcp: {command: bank}, operations: {import: {effect: reversible}}}}
roles: {clerk: {permits: [{op: bank.import}]}}`)
	h.Bank.Offer(connector.Tool{Name: "import", Definition: []byte(`{"name":"import","inputSchema":{"type":"object"}}`)})
	run := h.Open(`permits: [{op: bank.import, args: {rows: {each: {fields: {a: {max: 9}}}}}}]`)
	args := `{"rows":[` + strings.Repeat(`{"a":1},`, 120_000) + `{"a":1}]}`
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	reply := h.Call(run, "bank.import", args)
	runtime.ReadMemStats(&after)
	took, parsed := int(after.TotalAlloc-before.TotalAlloc), value.FootprintOfJSON(args)
	t.Logf("%d MiB were allocated for %d MiB of rows", took>>20, parsed>>20)
	if reply.State != tree.EffectDone || took > 5*parsed {
		t.Errorf("the call is %s: %v", reply.State, reply.Reasons)
	}
}
