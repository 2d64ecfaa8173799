package mcp

import (
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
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
		{"parse error", `"error":{"code":-32700,"message":"no funds"}`, failure},
		{"invalid request", `"error":{"code":-32600,"message":"no funds"}`, failure},
		{"no such method", `"error":{"code":-32601,"message":"no funds"}`, failure},
		{"invalid params", `"error":{"code":-32602,"message":"no funds"}`, failure},
		{"connection closed", `"error":{"code":-32000,"message":""}`, "in doubt"},
		{"request timeout", `"error":{"code":"-32001","message":""}`, "in doubt"},
		{"a null error beside the result", `"error":null,"result":` + exact, exact},
		{"a field called task", `"result":{"task":"sweep","content":[]}`, `{}`},
		{"task", `"result":{"task":{"taskId":"1"}}`, "unreadable"},
		{"input required", `"result":{"resultType":"input_required"}`, "unreadable"},
		{"no input required", `"result":{"resultType":"input_required","inputRequests":{}}`, "unreadable"},
		{"no result", `"other":1`, "unreadable"},
	}
	onEachCarrier(t, func(t *testing.T, s *subject) {
		for _, row := range rows {
			equal(t, row.name, outcome(s.do("say", say(row.reply, 0))), row.want)
		}
	})
}

func TestAnOddResultStillSaysHowItsCallEnded(t *testing.T) {
	deep := strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000)
	rows := []struct{ name, reply, write string }{
		{"a duplicate key", `"result":{"structuredContent":{"id":1,"id":2}}`, "done unread"},
		{"NaN", `"result":{"structuredContent":{"a":NaN,"b":-Infinity},"isError":false}`, "done unread"},
		{"a huge number", `"result":{"structuredContent":{"a":1e999999}}`, "done unread"},
		{"half of a surrogate pair", `"result":{"content":[{"type":"text","text":"\ud83d"}]}`, "done unread"},
		{"invalid UTF-8", `"result":{"content":[{"type":"text","text":"LATIN"}]}`, "done unread"},
		{"deep nesting", `"result":{"structuredContent":` + deep + `}`, "done unread"},
		{"null", `"result":null`, "done unread"},
		{"text for a result", `"result":"paid"`, "done unread"},
		{"text for content", `"result":{"content":"text"}`, "done unread"},
		{"a number for a block", `"result":{"content":[1]}`, "done unread"},
		{"an error within the content", `"result":{"structuredContent":{"isError":true,"a":NaN}}`, "done unread"},
		{"an error with NaN", `"result":{"structuredContent":{"a":NaN},"isError":true}`, "failed"},
		{"text for isError", `"result":{"isError":"true"}`, "failed"},
		{"text for an error", `"error":"oops"`, "failed"},
		{"an error with NaN in its data", `"error":{"code":1,"message":"no","data":NaN}`, "failed"},
		{"a result and an error", `"result":{"content":[]},"error":{"code":0,"message":""}`, "unreadable"},
		{"a result, and false for an error", `"result":{"content":[]},"error":false`, "unreadable"},
		{"an error, and null for a result", `"result":null,"error":{"code":1,"message":"no"}`, "failed"},
		{"two verdicts", `"result":{"isError":true,"isError":false}`, "unreadable"},
		{"two results", `"result":{"isError":true},"result":{}`, "unreadable"},
		{"a number for isError", `"result":{"isError":1}`, "unreadable"},
		{"a question with NaN", `"result":{"resultType":"input_required","requestState":NaN}`, "unreadable"},
		{"a task with NaN", `"result":{"task":{"taskId":"1","ttl":NaN}}`, "unreadable"},
	}
	onEachCarrier(t, func(t *testing.T, s *subject) {
		for _, row := range rows {
			args := say(row.reply, 0)
			equal(t, "a write answered with "+row.name, verdict(s.do("say", args)), row.write)
			read := strings.Replace(row.write, "done unread", "unreadable", 1)
			equal(t, "a read answered with "+row.name, verdict(s.Do(s.ctx, connectortest.Read(t, "say", args))), read)
		}
	})
}

func TestLargeResults(t *testing.T) {
	const reply = `"result":{"x":"PAD"}`
	const fits = operation.MaxResult - len(`{"x":""}`)
	onEachCarrier(t, func(t *testing.T, s *subject) {
		equal(t, "over the result limit", verdict(s.do("say", say(reply, fits+1))), "done unread")
		equal(t, "a read over it", verdict(s.Do(s.ctx, connectortest.Read(t, "say", say(reply, fits+1)))), "unreadable")
		equal(t, "over the message limit", verdict(s.do("say", say(reply, maxMessage))), "done unread")
		equal(t, "an error over it", verdict(s.do("say", say(`"result":{"content":["PAD"],"isError":true}`, maxMessage))), "failed")
		equal(t, "at the limit", verdict(s.do("say", say(reply, fits))), "{}")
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
