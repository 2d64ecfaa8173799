// Package modeltest is a scripted model on loopback. It speaks OpenAI's chat
// completions and Anthropic's messages, and like them it answers a malformed
// request with status 400. Start at [Serve].
package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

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
}

// Call asks for a tool. Arguments is JSON, by default {}; Anthropic's API can carry nothing else.
type Call struct{ Name, Arguments string }

type object = map[string]any

// Serve starts a model that lives as long as the test, and gives its base URL for
// either API. It names itself as it was named. The script may be called concurrently.
func Serve(t testing.TB, script func(Request) Reply) (url string) {
	var calls atomic.Int64
	newID := func() string { return fmt.Sprintf("call_%d", calls.Add(1)) }
	handle := func(read func(*http.Request) (Request, string, error), write func(Reply, func() string) object) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			request, model, err := read(r)
			if err == nil {
				err = check(request, model, r.Header)
			}
			var reply Reply
			if err != nil {
				reply = Reply{Status: http.StatusBadRequest, Text: err.Error()}
			} else {
				reply = script(request)
			}
			w.Header().Set("Content-Type", "application/json")
			body := object{"type": "error", "error": object{"type": "api_error", "message": reply.Text}}
			if reply.Status == 0 || reply.Status == http.StatusOK {
				body = write(reply, newID)
				body["model"] = model
			} else {
				w.Header().Set("Retry-After", "0")
				w.WriteHeader(reply.Status)
			}
			data, err := value.Encode(body)
			if err != nil {
				t.Errorf("the scripted reply cannot be sent: %v", err)
			}
			_, _ = w.Write(data)
		}
	}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", handle(readOpenAI, writeOpenAI))
	mux.Handle("POST /v1/messages", handle(readAnthropic, writeAnthropic))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/v1"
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
