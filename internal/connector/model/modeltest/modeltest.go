// Package modeltest is a scripted model on loopback. It speaks OpenAI's chat
// completions and responses and Anthropic's messages, and like them it answers a
// malformed request with status 400. Start at [Serve].
//
// A model whose name begins with [GPT], [Gemini] or [Claude] reasons before each
// reply, and refuses a request that does not bring that back as its vendor demands.
package modeltest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"behest/internal/kernel/value"
)

// Request is what the model was asked, in the same terms for both APIs.
type Request struct {
	System   string
	Messages []Message
	// Tools names the tools on offer.
	Tools []string
	// Schema is the one that the server was told to enforce. One that was only asked for is in System.
	Schema    any
	MaxTokens int
	Key       string
	// Body and Header are as they came. Only [ServeAgent] sets them.
	Body   []byte
	Header http.Header
}

// Message is one turn. Role is user, assistant or tool.
type Message struct{ Role, Content string }

// Reply is what the model answers.
type Reply struct {
	Text               string
	Calls              []Call
	Truncated, Refused bool
	// Status, unless 0 or 200, is an HTTP error with Text as its message, and with Retry-After: 0.
	Status int
	// Input and Output count tokens. If both are 0, no usage is given.
	Input, Output int
	// Thinking is how many more tokens a model that reasons spends on that. If they reach max_tokens, it writes nothing.
	Thinking int
}

func (r Reply) isError() bool { return r.Status != 0 && r.Status != http.StatusOK }

func writeError(w http.ResponseWriter, r Reply) {
	w.Header().Set("Retry-After", "0")
	w.WriteHeader(r.Status)
	fmt.Fprint(w, value.Text(object{"type": "error", "error": object{"type": "api_error", "message": r.Text}}))
}

// Call asks for a tool. Arguments is JSON, by default {}; Anthropic's API can carry nothing else.
type Call struct{ Name, Arguments string }

type object = map[string]any

// exchange is one request, and what its reply is made with.
type exchange struct {
	Request
	model string
	wire  gjson.Result
	newID func() string
}

// Serve starts a model that lives as long as the test, and gives its base URL for
// either API. It names itself as it was named. The script may be called concurrently.
func Serve(t testing.TB, script func(Request) Reply) (url string) {
	var calls atomic.Int64
	newID := func() string { return fmt.Sprintf("call_%d", calls.Add(1)) }
	handle := func(f format) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			e, err := f.receive(r)
			if err != nil {
				refuse(w, e.model, err)
				return
			}
			e.newID = newID
			reply := script(e.Request)
			if reply.isError() {
				writeError(w, reply)
				return
			}
			if reply.Thinking >= e.MaxTokens && reply.Thinking > 0 {
				reply = Reply{Truncated: true, Input: reply.Input, Thinking: e.MaxTokens}
			}
			body := f.write(reply, newID)
			body["model"] = e.model
			f.reason(e, reply, body)
			data, err := value.Encode(body)
			if err != nil {
				t.Errorf("the scripted reply cannot be sent: %v", err)
			}
			_, _ = w.Write(data)
		}
	}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", handle(format{readOpenAI, checkChatReasoning, writeOpenAI, reasonInChat}))
	mux.Handle("POST /v1/responses", handle(format{readResponses, checkResponsesReasoning, writeResponses, reasonInResponses}))
	mux.Handle("POST /v1/messages", handle(format{readAnthropic, checkThinking, writeAnthropic, think}))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

// format is how one API is served. Check and reason are the part of a model that reasons.
type format struct {
	read   func(*http.Request) (request Request, model string, err error)
	check  func(exchange) error
	write  func(Reply, func() string) object
	reason func(e exchange, r Reply, body object)
}

func (f format) receive(r *http.Request) (e exchange, err error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return e, err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	e.wire = gjson.ParseBytes(body)
	e.Request, e.model, err = f.read(r)
	return e, errors.Join(err, check(e.Request, e.model, r.Header), checkTools(r.URL.Path, e.wire), f.check(e))
}

// coded is a refusal that names its parameter, as OpenAI's do.
type coded struct{ message, code, param string }

func (c *coded) Error() string { return c.message }

func refuse(w http.ResponseWriter, model string, err error) {
	detail := object{"type": "invalid_request_error", "message": err.Error()}
	// A provider reports one fault at a time.
	if c, ok := errors.AsType[*coded](err); ok {
		detail = object{"type": "invalid_request_error", "message": c.message, "code": c.code, "param": c.param}
	}
	var body any = object{"type": "error", "error": detail}
	if strings.HasPrefix(model, Gemini) {
		body = []object{{"error": object{"code": http.StatusBadRequest, "status": "INVALID_ARGUMENT", "message": err.Error()}}}
	}
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprint(w, value.Text(body))
}

func decode(r *http.Request, into any) error {
	dec := json.NewDecoder(r.Body)
	dec.UseNumber()
	dec.DisallowUnknownFields()
	return dec.Decode(into)
}

var toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func check(r Request, model string, header http.Header) error {
	if !strings.HasPrefix(header.Get("Content-Type"), "application/json") || model == "" || len(r.Messages) == 0 {
		return errors.New("a request must be JSON with a model and messages")
	}
	for i, name := range r.Tools {
		if !toolName.MatchString(name) || slices.Contains(r.Tools[:i], name) {
			return fmt.Errorf("the tool name %q is invalid or repeated", name)
		}
	}
	return nil
}

// open holds the ids of the calls that have no result yet.
type open []string

func (o *open) answer(id string) error {
	i := slices.Index(*o, id)
	if i < 0 {
		return fmt.Errorf("the result for %q answers no call of the turn before", id)
	}
	*o = slices.Delete(*o, i, i+1)
	return nil
}

func (o *open) settled() error {
	if len(*o) > 0 {
		return fmt.Errorf("the calls %q must be followed at once by their results", *o)
	}
	return nil
}

// enforceable refuses a schema with an open object or a banned keyword.
func enforceable(schema any, allRequired bool, banned ...string) (err error) {
	s, _ := schema.(object)
	fields, _ := s["properties"].(object)
	required, _ := s["required"].([]any)
	if s["type"] == "object" && (s["additionalProperties"] != false || allRequired && len(required) != len(fields)) {
		return errors.New("an object's schema must set additionalProperties to false and, if strict, require every property")
	}
	for _, keyword := range banned {
		if s[keyword] != nil {
			return fmt.Errorf("the schema keyword %s is not supported", keyword)
		}
	}
	inner, _ := s["anyOf"].([]any)
	if s["items"] != nil {
		inner = append(inner, s["items"])
	}
	for _, field := range fields {
		inner = append(inner, field)
	}
	for _, schema := range inner {
		err = errors.Join(err, enforceable(schema, allRequired, banned...))
	}
	return err
}
