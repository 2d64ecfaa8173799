package operation

import (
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
	// Recalled is set by memory alone, for all that the result holds.
	Recalled *Provenance `json:"-"`
}

// TextBlock is a piece of content that holds text.
func TextBlock(text string) any { return map[string]any{"type": "text", "text": text} }

// Failure is a result that reports an error.
func Failure(message string) Result {
	return Result{Content: []any{TextBlock(message)}, IsError: true}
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
			return v
		}
	}
	return map[string]any{"text": text}
}
