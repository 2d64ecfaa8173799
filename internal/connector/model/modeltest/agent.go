package modeltest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"behest/internal/kernel/value"
)

// turn is one request from an agent, and the script's reply to it.
type turn struct {
	Reply
	wire  gjson.Result
	newID func() string
	// custom holds the tools that take bare text.
	custom map[string]bool
	// emit sends one event of a stream, and does nothing if none was asked for.
	emit func(name string, data any)
}

// ServeAgent is [Serve] for what real agents send. It streams if asked to. It refuses unknown fields of a request
// and the tools that a vendor would, and passes over the rest of what it does not know. A tool in a namespace is
// named NAMESPACE.TOOL, and the Arguments of a call to a custom tool are its bare text. Calls have ids that no other turn has.
func ServeAgent(t testing.TB, script func(Request) Reply) (url string) {
	var ids atomic.Int64
	handle := func(write func(*turn) object) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			now := &turn{
				wire:   gjson.ParseBytes(body),
				newID:  func() string { return fmt.Sprintf("call_%d", ids.Add(1)) },
				custom: map[string]bool{},
				emit:   func(string, any) {},
			}
			request := now.read()
			request.Body = body
			request.Header = r.Header
			request.Key = cmp.Or(r.Header.Get("X-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
			w.Header().Set("Content-Type", "application/json")
			if err := errors.Join(checkFields(r.URL.Path, now.wire), checkTools(r.URL.Path, now.wire)); err != nil {
				refuse(w, now.wire.Get("model").Str, err)
				return
			}
			now.Reply = script(request)
			switch {
			case now.isError():
				writeError(w, now.Reply)
			case now.wire.Get("stream").Bool():
				w.Header().Set("Content-Type", "text/event-stream")
				now.emit = func(name string, data any) { writeEvent(w, name, data) }
				write(now)
			default:
				fmt.Fprint(w, value.Text(write(now)))
			}
		}
	}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", handle((*turn).chat))
	mux.Handle("POST /v1/responses", handle((*turn).response))
	mux.Handle("POST /v1/messages", handle((*turn).message))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

// writeEvent sends data as JSON, or as it is if it is a string.
func writeEvent(w http.ResponseWriter, name string, data any) {
	if name != "" {
		data.(object)["type"] = name
		fmt.Fprintf(w, "event: %s\n", name)
	}
	text, bare := data.(string)
	if !bare {
		text = value.Text(data)
	}
	fmt.Fprintf(w, "data: %s\n\n", text)
	w.(http.Flusher).Flush()
}

// textOf joins the text in a string or a list of blocks.
func textOf(content gjson.Result) string {
	if content.Type == gjson.String {
		return content.Str
	}
	var texts []string
	for _, text := range content.Get("#.text").Array() {
		texts = append(texts, text.Str)
	}
	return strings.Join(texts, "\n")
}

func (t *turn) read() Request {
	get := t.wire.Get
	r := Request{
		System:    textOf(get("system")) + get("instructions").Str,
		MaxTokens: int(cmp.Or(get("max_tokens").Int(), get("max_completion_tokens").Int(), get("max_output_tokens").Int())),
	}
	var offer func(prefix string, tools gjson.Result)
	offer = func(prefix string, tools gjson.Result) {
		for _, tool := range tools.Array() {
			kind := tool.Get("type").Str
			name := prefix + cmp.Or(tool.Get("name").Str, tool.Get("function.name").Str, kind)
			if kind == "namespace" {
				offer(name+".", tool.Get("tools"))
				continue
			}
			r.Tools = append(r.Tools, name)
			t.custom[name] = kind == "custom"
		}
	}
	offer("", get("tools"))
	for _, item := range append(get("messages").Array(), get("input").Array()...) {
		offer("", item.Get("tools"))
		results := item.Get(`content.#(type=="tool_result")#`).Array()
		for _, result := range results {
			r.Messages = append(r.Messages, Message{"tool", textOf(result.Get("content"))})
		}
		role := item.Get("role").Str
		text := textOf(item.Get("content"))
		switch {
		case item.Type == gjson.String:
			r.Messages = append(r.Messages, Message{"user", item.Str})
		case role == "system" || role == "developer":
			r.System += text
		case strings.HasSuffix(item.Get("type").Str, "_call_output"):
			r.Messages = append(r.Messages, Message{"tool", textOf(item.Get("output"))})
		case role != "" && (text != "" || len(results) == 0):
			r.Messages = append(r.Messages, Message{role, text})
		}
	}
	return r
}
