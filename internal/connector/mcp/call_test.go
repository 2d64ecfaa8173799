package mcp

import (
	"net/http"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

func onEachCarrier(t *testing.T, test func(*testing.T, *subject)) {
	t.Run("stdio", func(t *testing.T) { test(t, connect(t, playing("raw"))) })
	t.Run("json", func(t *testing.T) { test(t, connect(t, serving(t, rawHandler("application/json")))) })
	t.Run("stream", func(t *testing.T) { test(t, connect(t, serving(t, rawHandler("text/event-stream")))) })
}

func say(reply string, pad int) string { return value.Text(map[string]any{"reply": reply, "pad": pad}) }

func TestReplies(t *testing.T) {
	const failure = `{"content":[{"text":"no funds","type":"text"}],"isError":true}`
	const exact = `{"content":[{"n":1.50,"type":"hologram"}],"structuredContent":{"id":9007199254740993}}`
	rows := []struct{ name, reply, want string }{
		{"large ids and unknown content", `"result":` + exact, exact},
		{"error despite an output schema", `"result":` + failure, failure},
		{"complete", `"result":{"resultType":"complete","content":[]}`, `{}`},
		{"internal error", `"error":{"code":-32603,"message":"no funds"}`, failure},
		{"own error", `"error":{"code":7,"message":"no funds"}`, failure},
		{"parse error", `"error":{"code":-32700,"message":""}`, "not done"},
		{"invalid request", `"error":{"code":-32600,"message":""}`, "not done"},
		{"no such method", `"error":{"code":-32601,"message":""}`, "not done"},
		{"invalid params", `"error":{"code":-32602,"message":""}`, "not done"},
		{"connection closed", `"error":{"code":-32000,"message":""}`, "in doubt"},
		{"request timeout", `"error":{"code":-32001,"message":""}`, "in doubt"},
		{"task", `"result":{"task":{"taskId":"1"}}`, "unreadable"},
		{"input required", `"result":{"resultType":"input_required"}`, "unreadable"},
		{"duplicate key", `"result":{"isError":true,"isError":false}`, "unreadable"},
		{"null", `"result":null`, "unreadable"},
		{"no result", `"other":1`, "unreadable"},
		{"bad error", `"error":"oops"`, "unreadable"},
		{"bad content", `"result":{"content":"text"}`, "unreadable"},
		{"bad block", `"result":{"content":[1]}`, "unreadable"},
		{"bad isError", `"result":{"isError":"true"}`, "unreadable"},
	}
	onEachCarrier(t, func(t *testing.T, s *subject) {
		for _, row := range rows {
			equal(t, row.name, outcome(s.do("say", say(row.reply, 0))), row.want)
		}
	})
}

func TestLargeResults(t *testing.T) {
	const reply = `"result":{"x":"PAD"}`
	const fits = operation.MaxResult - len(`{"x":""}`)
	onEachCarrier(t, func(t *testing.T, s *subject) {
		equal(t, "over the result limit", outcome(s.do("say", say(reply, fits+1))), "unreadable")
		equal(t, "over the message limit", outcome(s.do("say", say(reply, maxMessage))), "unreadable")
		equal(t, "at the limit", outcome(s.do("say", say(reply, fits))), "{}")
	})
}

func TestEachRevisionCarriesExactArguments(t *testing.T) {
	const args = `{"amount":1.10,"id":9007199254740993}`
	check := func(t *testing.T, o Options, revision string) {
		s := connect(t, o)
		equal(t, "tools over three pages", len(s.tools().Tools), 6)
		equal(t, "revision", s.latest.session.client.InitializeResult().ProtocolVersion, revision)
		equal(t, "arguments and key", s.text("echo", args), args+" test-key")
	}
	for _, revision := range sdk.SupportedProtocolVersions() {
		t.Run(revision+"/stdio", func(t *testing.T) {
			o := playing("sdk")
			o.Env["REVISION"] = revision
			check(t, o, revision)
		})
		t.Run(revision+"/http", func(t *testing.T) { check(t, serving(t, streamable(sdkServer(revision), revision)), revision) })
	}
	t.Run("2024-11-05/sse", func(t *testing.T) {
		server := sdkServer("2024-11-05")
		check(t, serving(t, sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return server }, nil)), "2024-11-05")
	})
}

func TestHandshakeComesFirstAndDeclaresOnlyForms(t *testing.T) {
	server := sdkServer("")
	addTool(server, "declared", func(r *sdk.CallToolRequest) string {
		declared := r.Session.InitializeParams().Capabilities
		return value.Text([]any{declared.RootsV2, declared.Sampling, declared.Elicitation, r.Extra.Header.Get(headerRevision)}) //nolint:staticcheck // Deprecated, but still declarable.
	})
	s := connect(t, serving(t, streamable(server, "")))
	equal(t, "revision", s.text("revision", `{}`), handshakeRevision)
	equal(t, "capabilities and header", s.text("declared", `{}`), `[null,null,{"form":{}},"2025-11-25"]`)
}

func TestZeroWarrantIsRefused(t *testing.T) {
	s := connect(t, serving(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the upstream was reached") })))
	equal(t, "outcome", outcome(s.Do(s.ctx, connector.Call{})), "not done")
}
