package stdio

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

type fixedServer string

func (s fixedServer) Locate() (string, error) { return string(s), nil }
func (fixedServer) Reconnect() error          { return nil }

// relayed gives what a client reads. A handshake is answered before the next line is read, so these tests send only those.
func relayed(t *testing.T, input string, serve http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(serve)
	defer server.Close()
	var out bytes.Buffer
	if err := Relay(strings.NewReader(input), &out, fixedServer(server.URL), http.DefaultTransport, "secret"); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestEveryRequestGetsAnAnswer(t *testing.T) {
	const request = `{"id":1,"method":"initialize"}`
	for _, c := range []struct{ name, input, mediaType, body, want string }{
		{"JSON", request, "application/json", `{"id":1,"result":{}}`, `{"id":1,"result":{}}` + "\n"},
		{"events", request, "text/event-stream", "event: message\ndata: {\"method\":\"m\"}\n\ndata: {\"id\":1}\n\n", "{\"method\":\"m\"}\n{\"id\":1}\n"},
		{"no answer among the events", request, "text/event-stream", "data: {\"method\":\"m\"}\n\n", `"code":-32603`},
		{"a refusal in words", request, "text/plain", "bad header\n", `"code":-32600,"message":"bad header"`},
		{"an unknown method", request, "text/plain", "JSON RPC not handled\n", `"code":-32601`},
		{"a garbled line", "{", "", "", `"code":-32700`},
	} {
		got := relayed(t, "\n"+c.input+"\n", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.mediaType)
			_, _ = io.WriteString(w, c.body)
		})
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestHeadersRepeatTheMessage(t *testing.T) {
	got := relayed(t, `{"id":1,"method":"initialize","params":{"name":"é"}}`, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "[%q,%q,%q,%q]", r.URL.Path, r.Header.Get("Authorization"), r.Header.Get("Mcp-Method"), r.Header.Get("Mcp-Name"))
	})
	if want := `["/mcp","Bearer secret","initialize","=?base64?w6k=?="]` + "\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
