package model

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
)

// Ollama fits a long prompt to its context in two ways, and reports neither: it drops the oldest
// messages, and it cuts tokens out of what is left. Its OpenAI API has no field that forbids this.

const ollamaFingerprint = "fp_ollama"

// leastContext is the smallest that Ollama has had by default. A request of fewer bytes has fewer tokens.
const leastContext = 2048

var errCut = errors.New("the model saw only part of the prompt, since Ollama cut it to fit its context; " +
	"raise OLLAMA_CONTEXT_LENGTH, or send less")

// promptWasCut reports whether Ollama's answer to a chat request rests on less than all of it.
func (c *Connector) promptWasCut(ctx context.Context, to endpoint, call connector.Call, request []byte, used *usage) bool {
	if len(request) < leastContext {
		return false
	}
	var least int64
	var turns []string
	for _, m := range gjson.GetBytes(request, "messages").Array() {
		text := contentOf(m)
		role := m.Get("role").Str
		// A template may leave out the thinking in an assistant's text.
		if role != "assistant" {
			least += fewestTokens(text)
		}
		if role != "system" && role != "developer" {
			turns = append(turns, text)
		}
	}
	if used != nil && used.input < least {
		return true
	}
	return len(turns) > 1 && c.dropped(ctx, to, call, request, turns[0])
}

// contentOf is the text of a chat message, whose content is a string or a list of parts.
func contentOf(m gjson.Result) string {
	if content := m.Get("content"); content.IsArray() {
		return strings.Join(stringsAt(content, "#.text"), "\n")
	}
	return m.Get("content").Str
}

// tokenStarts matches pieces of text such that no common tokenizer covers two of them with one token:
// a word, up to three digits, or a few characters of a script that has no spaces.
var tokenStarts = regexp.MustCompile(`[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,8}|[\pL\pM]+(?:['’][\pL\pM]+)*|\pN{1,3}`)

// fewestTokens is a lower bound on the tokens of a text, with a tenth off for tokenizers that join more.
func fewestTokens(text string) int64 {
	var n int64
	for {
		found := tokenStarts.FindStringIndex(text)
		if found == nil {
			return n * 9 / 10
		}
		n++
		text = text[found[1]:]
	}
}

// dropped asks Ollama to show the prompt that it makes of a request, which runs no model, and looks
// there for the first line of the oldest message. It reports false if the server does not show it.
func (c *Connector) dropped(ctx context.Context, to endpoint, call connector.Call, request []byte, oldest string) bool {
	var err error
	// A version that does not know the first field writes one token.
	for name, v := range map[string]any{"_debug_render_only": true, "stream": false, "max_tokens": 1} {
		request, err = sjson.SetBytes(request, name, v)
		if err != nil {
			return false
		}
	}
	answer, err := c.post(ctx, to, operation.ChatAPI, call, request)
	if err != nil {
		return false
	}
	prompt := gjson.GetBytes(answer, "_debug_info.rendered_template").Str
	line, _, _ := strings.Cut(strings.TrimSpace(oldest), "\n")
	return prompt != "" && !strings.Contains(prompt, strings.TrimSpace(line))
}
