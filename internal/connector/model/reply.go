package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// reply is one turn of the model, in neither vendor's terms.
type reply struct {
	model, text string
	calls       []toolCall
	thought     reasoning
	// reasoned means that the model thought before it wrote, whether or not that must go back.
	reasoned bool
	// usage is nil if the provider gave none.
	usage *usage
	// fingerprint names the server's software.
	fingerprint string
	// flaw says why text and calls must not be used.
	flaw string
}

const (
	truncated = "the reply was truncated at max_tokens or the end of the model's context; raise max_tokens, or ask for less"
	filtered  = "the reply was filtered by the provider; change the request"
	refused   = "the model refused the request; change it"
)

// unfinished is the flaw of a reply that stopped for a reason not known to be good.
func unfinished(reason string) string {
	return "the reply is unfinished: the provider stopped it with " + value.Brief(reason)
}

var errNameless = errors.New("it holds a tool call with no name")

// parseAnswer refuses JSON that two parsers might read differently. A character that
// was cut in half, as a token's end can leave it, becomes U+FFFD.
func parseAnswer(body []byte) (mended []byte, v any, err error) {
	text := jsontext.Value(slices.Clone(body))
	if err := text.Format(jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, nil, err
	}
	v, err = value.Parse(text)
	return text, v, err
}

// beginReply reads what all formats have alike, and gives the answer for the rest to be read from.
func beginReply(body []byte, names counters) (reply, gjson.Result, error) {
	mended, _, err := parseAnswer(body)
	if err != nil {
		return reply{}, gjson.Result{}, err
	}
	answer := gjson.ParseBytes(mended)
	if failure := answer.Get("error.message").Str; failure != "" && !answer.Get("usage").IsObject() {
		return reply{}, answer, fmt.Errorf("it is an error: %.1000s", failure)
	}
	var counted counts
	if err := counted.add(names, answer.Get("usage")); err != nil {
		return reply{}, answer, err
	}
	r := reply{model: answer.Get("model").Str, fingerprint: answer.Get("system_fingerprint").Str}
	if counted.has(names.output) {
		r.usage = counted.usage(names)
	}
	r.reasoned = r.usage != nil && r.usage.reasoning > 0
	return r, answer, nil
}

func (r *reply) addText(text string, at part) {
	r.text += text
	at.Kind = textPart
	at.Length = len(text)
	r.thought.Parts = append(r.thought.Parts, at)
}

// addCall takes arguments as JSON text or, as some servers give them, as an object.
func (r *reply) addCall(id, name string, arguments gjson.Result, at part) error {
	if name == "" && r.flaw == "" {
		return errNameless
	}
	call := toolCall{ID: id, Name: name, Arguments: arguments.Str}
	if arguments.Type == gjson.JSON {
		call.Arguments = arguments.Raw
	}
	r.calls = append(r.calls, call)
	at.Kind = callPart
	r.thought.Parts = append(r.thought.Parts, at)
	return nil
}

func (r *reply) addThought(p part) {
	r.reasoned = true
	r.thought.Parts = append(r.thought.Parts, p)
}

// mustGoBack reports whether a part says more than the text and the calls do.
func mustGoBack(p part) bool {
	return p.Kind == thoughtPart || p.Kind == redactedPart || p.Sealed != "" || p.Name != ""
}

func (r reply) result(maxTokens int64) operation.Result {
	fields := object{"model": r.model}
	if r.usage != nil {
		// A server that gives zero for what it wrote has not counted.
		if r.usage.output == 0 && (r.text != "" || len(r.calls) > 0) {
			r.usage.output = maxTokens
		}
		r.usage.record(fields)
		// A budget reserves the maximum, so it cannot hold a server that ignores it.
		if r.flaw == "" && r.usage.stated > maxTokens {
			r.flaw = fmt.Sprintf("the provider wrote %d tokens though max_tokens is %d; use a server that enforces it", r.usage.stated, maxTokens)
		}
	}
	if r.flaw == truncated && r.reasoned {
		r.flaw = "the reply was truncated; " + operation.SpentOnReasoning
	}
	if r.flaw != "" {
		failure := operation.Failure(r.flaw)
		failure.Structured = fields
		return failure
	}
	calls := []any{}
	for i, call := range r.calls {
		id := cmp.Or(call.ID, fmt.Sprintf("call_%d", i+1))
		calls = append(calls, object{"id": id, "name": call.Name, "arguments": cmp.Or(call.Arguments, "{}")})
	}
	fields["text"] = r.text
	fields["tool_calls"] = calls
	if slices.ContainsFunc(r.thought.Parts, mustGoBack) {
		fields["reasoning"] = value.Text(r.thought)
	}
	return operation.Result{Structured: fields}
}

// stringsAt lists the texts at a path that gives a list.
func stringsAt(v gjson.Result, path string) []string {
	var texts []string
	for _, text := range v.Get(path).Array() {
		texts = append(texts, text.Str)
	}
	return texts
}
