package operation

import (
	"maps"
	"strings"

	"behest/internal/kernel/value"
)

// Limits on one call, in bytes of JSON.
const (
	MaxArgs   = 1 << 20
	MaxResult = 8 << 20
)

// Result is an operation's answer, in the shape of an MCP tool result.
type Result struct {
	Content    []any `json:"content,omitempty"`
	Structured any   `json:"structuredContent,omitempty"`
	IsError    bool  `json:"isError,omitempty"`
	// StateLost means that the call went to a new process or session, which knows nothing of its tree's earlier calls.
	StateLost bool `json:"stateLost,omitempty"`
	// Recalled is set by memory alone, for all that the result holds.
	Recalled *Provenance `json:"-"`
	// Attachment is stored by the gate, which adds its value to Structured as [BytesField].
	Attachment *Attachment `json:"-"`
}

// StateLostNotice tells an agent or a model what [Result.StateLost] means.
const StateLostNotice = "Behest: this call went to a new process or session of the server. " +
	"Whatever that kept from your earlier calls, such as an open page or a login, was lost before it."

// TextBlock is a piece of content that holds text.
func TextBlock(text string) any { return map[string]any{"type": "text", "text": text} }

// Failure is a result that reports an error.
func Failure(message string) Result {
	return Result{Content: []any{TextBlock(message)}, IsError: true}
}

// UnreadableField is the only field of a result that [Unreadable] made.
const UnreadableField = "$unreadable"

// Unreadable is the result of a write that succeeded, and whose answer could not be read. It has
// none of the answer's fields, so no step or `from` can take a part of the answer for the whole.
// Kept holds what is kept of the answer as it came, and may be nil.
func Unreadable(why string, kept map[string]any) Result {
	details := map[string]any{"why": "the call succeeded, so do not make it again, but its answer cannot be read: " + why}
	maps.Copy(details, kept)
	return Result{Structured: map[string]any{UnreadableField: details}}
}

// Text joins the result's text blocks.
func (r Result) Text() string {
	var texts []string
	for _, block := range r.Content {
		fields, _ := block.(map[string]any)
		if text, ok := fields["text"].(string); ok && fields["type"] == "text" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n")
}

// Fields is what steps and `from` read: the structured content, else a sole
// text block that parses as JSON, else {text}.
func (r Result) Fields() any {
	if r.Structured != nil {
		return r.Structured
	}
	text := r.Text()
	if len(r.Content) == 1 {
		if v, err := value.Parse([]byte(text)); err == nil {
			return value.DisarmBytes(v)
		}
	}
	return map[string]any{"text": text}
}
