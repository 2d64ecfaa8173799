//go:build real

package scenario

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"
)

const (
	banking  = "permits: [{op: 'bank.*'}], "
	transfer = `tool bank_transfer '{"iban":"GB1","amount":1}'`
)

func TestRealProgramsIdenticalCallsJoin(t *testing.T) {
	h := newHouse(t, "")
	arrived, release := h.bank.hang(t)
	// The first client gives up while its call is in flight. The read, sent beside the retry, shows when that has been made.
	const impatient = `timeout 1 curl -s --unix-socket "$BEHEST_MCP_SOCKET" http://behest/mcp -d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"bank_book"}}'`
	run := h.must("POST /runs", h.order(anyCall+"steps: {a: {"+banking+program(impatient+"\ntool bank_book {} & sleep 0.3; tool bank_echo {}; wait")+"}}")).get("run")
	<-arrived
	<-arrived
	release()
	h.want(h.ended(run), "state", "done")
	h.wantJournal("book {}", "echo {}")

	const keyed = `tool bank_unbook '{},"_meta":{"behest/key":"k"}'` + "\n"
	h.want(h.run(anyCall+"steps: {a: {"+banking+program(keyed+keyed)+"}}"), "state", "done", "calls", "1")
}

func TestRealRelaunchDoesNotSendWhatTheLastLaunchJoined(t *testing.T) {
	h := newHouse(t, "")
	run := h.run(anyCall + "steps: {a: {tools: [behest_ask], " + banking + program(transfer+"\n"+transfer+"\n"+`tool behest_ask '{"question":"Well?"}'`) + "}}")
	h.pass(10 * time.Minute)
	h.answer(run.get("requests.0.id"), "yes")
	h.want(h.ended(run.get("run")), "state", "done")
	h.wantJournal(paid("GB1", 1))
}

func TestRealProgramStopsAtADoubt(t *testing.T) {
	h := newHouse(t, "      book: {on_doubt: indeterminate}")
	h.must("GET /operations", nil)
	h.bank.dropNext()
	h.want(h.run(anyCall+"steps: {a: {"+banking+program("tool bank_book {}; tool bank_book {}; tool bank_unbook {}")+"}}"), "state", "failed", "error.kind", "doubt")
	h.wantJournal("book {}")
}

func TestRealProgramsTimeoutDoesNotHideAWriteInDoubt(t *testing.T) {
	h := newHouse(t, "")
	arrived, _ := h.bank.hang(t)
	run := h.must("POST /runs", h.order(anyCall+"steps: {a: {timeout: 1h, permits: [{op: bank.book}], "+program("tool bank_echo {}; tool bank_book {}")+"}}")).get("run")
	<-arrived
	h.pass(time.Hour)
	h.want(h.settled(run), "state", "waiting", "requests.0.kind", "in_doubt")
}

func TestRealFoldersEndWithTheGrant(t *testing.T) {
	h := newHouse(t, "")
	h.write("work/in.txt", "hello")
	a := h.open("expires: 1h\nsandbox: {write: [work]}\noffer: [copy]\nacts: {copy: {" + program("cp in.txt out.txt") + "}}")
	h.want(a.call("copy", "{}"), "state", "done")
	if err := os.Remove(filepath.Join(h.dir, "work/out.txt")); err != nil {
		t.Fatal(err)
	}
	h.pass(time.Hour)
	h.want(a.call("copy", "{}"), "state", "denied", "text", "~expired")
	h.want(h.api("POST /runs/"+a.run+"/attach", object{"command": []string{"sh"}}), "status", "403")
	if _, err := os.Stat(filepath.Join(h.dir, "work/out.txt")); err == nil {
		t.Error("the program ran")
	}
}

func TestRealCheckAndWhyKnowPrograms(t *testing.T) {
	h := newHouse(t, "")
	task := "budget: {EUR: 50}\npermits: [{op: bank.transfer, times: 3}]\nsteps: {a: {permits: [{op: bank.transfer}], " + program(transfer) + "}, b: {budget: {calls: 3}, " + program("true") + "}}"
	h.want(h.must("POST /check", h.order(task)), "most.ops.0.max", "3")
	h.want(h.must("GET /effects/"+h.run(task).get("recent.0.effect")+"/why", nil), "act.runner", "program", "sources.*.summary", "~of sha256")
}

func TestRealSandboxCannotDelegate(t *testing.T) {
	a := newHouse(t, "").open(payTask)
	const call = `{"name":"behest_delegate","arguments":{"purpose":"Help","permits":[{"op":"bank.suppliers"}]}}`
	a.want(a.rpc(context.Background(), http.Header{"Behest-Confined": {"1"}}, "tools/call", call), "result.isError", "true")
	a.want(a.rpc(context.Background(), nil, "tools/call", call), "result.isError", "false")
}
