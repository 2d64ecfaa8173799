package mcp

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"
)

// answering is an upstream that answers one method with a body in which ID stands for the request's.
func answering(t *testing.T, method, contentType string, body func(request gjson.Result) string) *subject {
	return connect(t, serving(t, intercept(method, func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		request := gjson.ParseBytes(data)
		w.Header().Set("Content-Type", contentType)
		fmt.Fprint(w, strings.ReplaceAll(body(request), "ID", request.Get("id").Raw))
	}, rawHandler("application/json"))))
}

func TestAReplyIsFoundHoweverItIsWrapped(t *testing.T) {
	const reply = `{"jsonrpc":"2.0","id":ID,"result":` + finished + `}`
	const asJSON, asEvents = "application/json", "text/event-stream"
	for _, row := range []struct{ name, contentType, body, want string }{
		{"a byte order mark", asJSON, "\uFEFF" + reply, finished},
		{"a stream with a byte order mark", asEvents, "\uFEFFdata: " + reply + "\n\n", finished},
		{"JSON marked as text", "text/plain", "\n" + reply, finished},
		{"JSON marked as a stream", asEvents, reply, finished},
		{"a stream marked as JSON", asJSON, "event: message\ndata: " + reply + "\n\n", finished},
		{"a stream with no last empty line", asEvents, "data: " + reply + "\n", finished},
		{"a batch", asJSON, `[{"jsonrpc":"2.0","method":"notifications/progress"},` + reply + `]`, finished},
		{"an id as text", asJSON, strings.Replace(reply, "ID", `"ID"`, 1), finished},
		{"an error with no id", asJSON, `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"no"}}`, "failed"},
		{"another's id", asJSON, strings.Replace(reply, "ID", "9ID", 1), "unreadable"},
		{"half a reply", asJSON, `{"jsonrpc":"2.0","id":ID,"result":{},"error":{"co`, "unreadable"},
		{"half an event", asEvents, "data: {\"jsonrpc\":\"2.0\",\"id\":ID,\"result\":{},\n", "in doubt"},
	} {
		s := answering(t, "tools/call", row.contentType, func(gjson.Result) string { return row.body })
		equal(t, row.name, verdict(s.do("say", `{}`)), row.want)
	}
}

func TestOddListingsAreRead(t *testing.T) {
	const a, b, c = `{"name":"a"}`, `{"name":"b"}`, `{"name":"c"}`
	page := func(cursor string, tools ...string) string {
		return `{"jsonrpc":"2.0","id":ID,"result":{"tools":[` + strings.Join(tools, ",") + `],"nextCursor":` + cursor + `}}`
	}
	for name, pages := range map[string][]string{
		"a cursor that sticks on the last page": {page(`"again"`, a), page(`"again"`, b, c)},
		"a cursor that is ignored":              {page(`"again"`, a, b, c)},
		"one cursor for every page":             {page(`"next"`, a), page(`"next"`, b), page(`null`, c)},
		"cursors that go round":                 {page(`"1"`, a), page(`"2"`, b, c), page(`"1"`, a)},
		"a number for a cursor":                 {page(`2`, a, b), page(`""`, b, c)},
		"Infinity in one schema":                {page(`null`, a, `{"inputSchema":{"maximum":Infinity},"name":"b"}`, c)},
	} {
		var asked atomic.Int32
		s := answering(t, "tools/list", "application/json", func(gjson.Result) string {
			return pages[min(int(asked.Add(1)), len(pages))-1]
		})
		var names string
		for _, tool := range s.tools().Tools {
			names += tool.Name
		}
		equal(t, name, names, "abc")
	}
}

func TestAHandshakeFollowsARedirectOnlyWithinItsOrigin(t *testing.T) {
	other := serving(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other origin was reached") }))
	mux := http.NewServeMux()
	mux.Handle("/mcp/", streamable(sdkServer(""), ""))
	mux.Handle("/mcp", http.RedirectHandler("/mcp/", http.StatusTemporaryRedirect))
	mux.Handle("/away", http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	base := serving(t, mux).URL
	equal(t, "within", connect(t, Options{URL: base + "/mcp"}).text("echo", `{}`), "{} test-key")
	equal(t, "beyond", outcome(connect(t, Options{URL: base + "/away"}).do("echo", `{}`)), "not done")
}

func TestASessionWhoseStreamEndedIsCheckedBeforeTheNextCall(t *testing.T) {
	var sends atomic.Int32
	server := sdkServer("")
	next := streamable(server, "")
	mux := http.NewServeMux()
	mux.Handle("/", intercept("tools/call", func(w http.ResponseWriter, r *http.Request) { sends.Add(1); next.ServeHTTP(w, r) }, next))
	mux.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Type", "text/event-stream") })
	s := connect(t, serving(t, mux))
	s.tools()
	for session := range server.Sessions() {
		session.Close()
	}
	for tick := time.Tick(time.Millisecond); !s.latest.session.changed.Load(); <-tick {
		if s.ctx.Err() != nil {
			t.Fatal("the end of the stream was not noticed")
		}
	}
	equal(t, "the answer", s.text("echo", `{}`), "{} test-key")
	equal(t, "sends", sends.Load(), 1)
}

func TestAReplyThatIsTooLargeSparesOtherCalls(t *testing.T) {
	w := newConnection(t.Context(), func() {})
	w.end(errClosed) // No client takes what the connection passes on.
	large := &exchange{id: idOf(1), reply: make(chan *jsonrpc.Response, 1)}
	other := &exchange{id: idOf(2), reply: make(chan *jsonrpc.Response, 1)}
	w.pending.Store(large.id, large)
	w.pending.Store(other.id, other)
	// The TypeScript SDK writes the id last.
	line := `{"result":{"content":[{"id":2,"text":"` + strings.Repeat("x", maxMessage) + `"}]},"jsonrpc":"2.0","id":1}` + "\n"
	(&child{conn: w}).readMessages(strings.NewReader(line))
	equal(t, "replies to the large call", len(large.reply), 1)
	equal(t, "replies to the other", len(other.reply), 0)
}
