//go:build unix

package e2e

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// The fields of `_meta["behest/status"]`.
const (
	stateOf   = "_meta.behest/status.state"
	requestOf = "_meta.behest/status.request"
	repeatOf  = "_meta.behest/status.repeat"
)

// bridged opens a run that may read the inbox, and attaches a client through `behest mcp`.
func (d *desk) bridged(revision, hold string) (run string, session *mcp.ClientSession) {
	d.write("agent.yaml", "purpose: Read the inbox\nhold: "+hold+"\npermits: [{op: files.read, args: {path: {under: ./inbox}}}]\n")
	run = d.behest("open", "agent.yaml").Get("run").Str
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(d.Context(),
		&mcp.CommandTransport{Command: d.command(binary, "mcp", run)}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	d.must(err)
	d.Cleanup(func() { _ = session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != revision {
		d.Fatalf("the revision is %s, want %s", got, revision)
	}
	return run, session
}

// result gives what a client's method gave as JSON, with any error under "error".
func result(v any, err error) gjson.Result {
	if err != nil {
		v = map[string]string{"error": err.Error()}
	}
	text, _ := json.Marshal(v)
	return gjson.ParseBytes(text)
}

func toolCall(name, args string) *mcp.CallToolParams {
	return &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(args)}
}

func eachRevision(t *testing.T, test func(d *desk, revision string)) {
	for _, revision := range []string{"2024-11-05", "2025-06-18", "2026-07-28"} {
		t.Run(revision, func(t *testing.T) { test(newDesk(t), revision) })
	}
}

const note = `{"path": "note.txt", "text": "checked"}`

func TestTheBridgeOutlivesTheServer(t *testing.T) {
	eachRevision(t, func(d *desk, revision string) {
		run, agent := d.bridged(revision, "0s")
		ctx := d.Context()
		d.want(result(agent.ListTools(ctx, nil)), `tools.#(name=="files_read").name`, "files_read")
		d.want(result(agent.CallTool(ctx, toolCall("files_read", `{"path": "inbox/INV-1041.json"}`))), stateOf, "done", "content.0.text", d.read("inbox/INV-1041.json"))
		held := result(agent.CallTool(ctx, toolCall("files_write", note)))
		d.want(held, stateOf, "waiting", "isError", "true")

		// The bridge itself starts the next server, which listens on another port.
		d.crash()
		joined := result(agent.CallTool(ctx, toolCall("files_write", note)))
		// A call may still go out on the dying server's socket. The bridge cannot know its fate, and says to repeat it.
		if said := joined.Get("error").Str; strings.Contains(said, "make exactly the same call again") && !strings.Contains(said, "dial") {
			joined = result(agent.CallTool(ctx, toolCall("files_write", note)))
		}
		d.want(joined, stateOf, "waiting", repeatOf, "true", requestOf, held.Get(requestOf).Str)
		d.crash()
		d.behest("approve", held.Get(requestOf).Str)
		d.want(result(agent.CallTool(ctx, toolCall("behest_wait", `{"id": "`+held.Get(requestOf).Str+`"}`))), stateOf, "done")
		d.sentOnce(run, "files.write")

		// The run's token does not go to whoever has taken the server's port.
		var heard atomic.Int32
		d.stopForStranger(&heard)
		if d.want(result(agent.CallTool(ctx, toolCall("behest_grant", "{}"))), stateOf, "done"); heard.Load() != 0 {
			d.Errorf("a stranger heard %d requests", heard.Load())
		}
	})
}

// stopForStranger stops the server, and has another program take its address, which it gives.
func (d *desk) stopForStranger(heard *atomic.Int32) (url string) {
	url = d.home.Address().URL
	d.behest("stop")
	stranger := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { heard.Add(1) }))
	stranger.Listener.Close()
	d.until("the port is free", func() bool {
		stranger.Listener, _ = net.Listen("tcp", strings.TrimPrefix(url, "http://"))
		return stranger.Listener != nil
	})
	stranger.Start()
	d.Cleanup(stranger.Close)
	return url
}

func TestACallCutOffByACrashCanBeRepeated(t *testing.T) {
	eachRevision(t, func(d *desk, revision string) {
		run, agent := d.bridged(revision, "10m")
		cut := make(chan gjson.Result, 1)
		go func() { cut <- result(agent.CallTool(d.Context(), toolCall("files_write", note))) }()
		request := d.request()
		d.crash()
		if said := <-cut; !strings.Contains(said.Get("error").Str, "make exactly the same call again") {
			d.Fatalf("the agent is not told what to do: %s", said.Raw)
		}
		d.behest("approve", request)
		d.want(result(agent.CallTool(d.Context(), toolCall("files_write", note))), stateOf, "done", repeatOf, "true")
		d.sentOnce(run, "files.write")
	})
}

func TestTheBridgeAnswersAPipe(t *testing.T) {
	d := newDesk(t)
	run, _ := d.bridged("2025-06-18", "0s")
	bridge := d.command(binary, "mcp", run)
	bridge.Stdin = strings.NewReader("not JSON\n\n" + `{"jsonrpc":"2.0","id":9007199254740993,"method":"ping"}` + "\r\n" +
		`{"jsonrpc":"2.0","id":"b","method":"no/such"}` + "\n")
	out, err := bridge.Output()
	d.must(err)
	d.want(gjson.ParseBytes(out), "error.code", "-32700")
	answers := gjson.Parse("[" + strings.ReplaceAll(strings.TrimSpace(string(out)), "\n", ",") + "]")
	d.want(answers, "#", "3", "#(result).id", "9007199254740993", `#(id=="b").error.code`, "-32601")
}
