package model

import (
	"slices"
	"unicode/utf8"

	"behest/internal/kernel/value"
)

// reasoning is what a provider wants back with one of the model's turns. It travels as JSON text in
// the turn's result and in later calls' arguments, so the ledger has it after a restart.
//
// A caller can write anything there. So it is never sent as it is: each format takes from it only the
// fields of reasoning, and takes the text and the calls from the message that was checked.
type reasoning struct {
	// Format and Model say who can read it, and After is the digest of the conversation that it followed.
	Format string `json:"format"`
	Model  string `json:"model"`
	After  string `json:"after"`
	// Parts are those of the reply, in order. There are none if nothing has to go back.
	Parts []part `json:"parts"`
}

type partKind string

const (
	textPart     partKind = "text"
	callPart     partKind = "call"
	thoughtPart  partKind = "thought"
	redactedPart partKind = "redacted"
)

// part is a thought, or the place of a text or a call among the thoughts.
type part struct {
	Kind partKind `json:"kind"`
	ID   string   `json:"id,omitempty"`
	// Name is the provider's for it: a text's phase, the field that held a thought, or the vendor of a signature.
	Name string `json:"name,omitempty"`
	// Length is that of a text, in bytes.
	Length int `json:"length,omitempty"`
	// Texts are a thought in words, and Summary their gist.
	Texts   []string `json:"texts,omitempty"`
	Summary []string `json:"summary,omitempty"`
	// Sealed is a signature, or the thought encrypted.
	Sealed string `json:"sealed,omitempty"`

	// text and call are filled in from the message.
	text string
	call toolCall
}

// readReasoning reads each message's reasoning, and finds whether what came before it has been edited.
// Reasoning that cannot be read, or is another model's, is left out.
func (turn *chat) readReasoning() {
	turn.digest = value.Digest(value.Text([]any{turn.System, turn.Tools}))
	for i := range turn.Messages {
		m := &turn.Messages[i]
		thought, readable := parseReasoning(m.Reasoning)
		if readable && thought.Model == turn.model {
			m.thought = thought
			m.edited = thought.After != turn.digest
		}
		turn.digest = value.Digest(value.Text([]any{turn.digest, m.Role, m.Content, m.Calls, m.CallID}))
	}
}

func parseReasoning(text string) (thought reasoning, readable bool) {
	if text == "" {
		return reasoning{}, false
	}
	err := value.Decode([]byte(text), &thought)
	return thought, err == nil
}

func (turn chat) reasonedIn(f format) bool {
	return slices.ContainsFunc(turn.Messages, func(m message) bool { return m.thought.Format == f.path })
}

// partsOf lays out an assistant's turn: its text and its calls, each at its place among the thoughts that may go back.
func (turn chat) partsOf(m message) []part {
	var layout, parts []part
	if !turn.omitReasoning && m.thought.Format == turn.format.path {
		layout = m.thought.Parts
	}
	text := m.Content
	calls := m.Calls
	for _, p := range layout {
		switch {
		case p.Kind == textPart:
			end := min(max(p.Length, 0), len(text))
			for end < len(text) && !utf8.RuneStart(text[end]) {
				end++
			}
			p.text = text[:end]
			text = text[end:]
		case p.Kind == callPart && len(calls) == 0:
			continue
		case p.Kind == callPart:
			p.call = calls[0]
			calls = calls[1:]
		}
		parts = append(parts, p)
	}
	if text != "" {
		parts = append(parts, part{Kind: textPart, text: text})
	}
	for _, call := range calls {
		parts = append(parts, part{Kind: callPart, call: call})
	}
	return parts
}
