package model

import (
	"net/http"
	"strings"
)

// workarounds are the changes to a request that a server has asked for by refusing it.
type workarounds struct {
	// completionTokens sends max_completion_tokens for max_tokens.
	completionTokens bool
	// unencrypted does not ask for encrypted reasoning, of a model that does not reason.
	unencrypted bool
	// unsigned gives each turn of calls that has no thought signature Gemini's placeholder for one.
	unsigned bool
	// omitReasoning sends back no reasoning.
	omitReasoning bool
}

// leastResponse is the lowest max_output_tokens that OpenAI takes.
const leastResponse = 16

// choose sets a turn's format and workarounds by what is known of the server.
func (c *Connector) choose(turn *chat, to endpoint) {
	turn.atOpenAI = to.isOpenAI()
	turn.completionTokens = c.completionTokens.Load() || turn.atOpenAI
	turn.unencrypted = c.unencrypted.Load()
	turn.format = c.api.format
	suits := turn.atOpenAI || c.wantsResponses.Load() || turn.reasonedIn(responses)
	chosen := c.mayUseResponses() && suits && turn.maxTokens >= leastResponse
	if c.options.Format == "responses" || chosen {
		turn.format = responses
	}
}

func (c *Connector) mayUseResponses() bool {
	return c.options.API == "openai" && c.options.Format == ""
}

// workAround changes a turn as a refusal asks, and reports whether it did. Each change is made only once.
func (c *Connector) workAround(turn *chat, f *fault) bool {
	if f.status != http.StatusBadRequest && f.status != http.StatusNotFound {
		return false
	}
	inResponses := turn.format.path == responses.path
	switch {
	case !turn.completionTokens && refusesMaxTokens(f):
		turn.completionTokens = true
		c.completionTokens.Store(true)
	case !inResponses && c.mayUseResponses() && strings.Contains(f.message, "v1/responses"):
		turn.format = responses
		c.wantsResponses.Store(true)
	case inResponses && !turn.unencrypted && f.param == "include":
		turn.unencrypted = true
		c.unencrypted.Store(true)
	case !turn.unsigned && strings.Contains(f.message, "missing a") && strings.Contains(f.message, "thought_signature"):
		turn.unsigned = true
	case !turn.omitReasoning && turn.reasonedIn(turn.format) && refusesReasoning(f):
		turn.omitReasoning = true
	default:
		return false
	}
	return true
}

// refusesMaxTokens knows the answer of OpenAI's reasoning models, which take only
// max_completion_tokens. That name cannot be tried first: Ollama ignores it
// silently, and would write without limit.
func refusesMaxTokens(f *fault) bool {
	return f.status == http.StatusBadRequest && f.code == "unsupported_parameter" && f.param == "max_tokens"
}

// refusesReasoning knows the answers to reasoning that has become invalid, since the conversation or the account has changed.
func refusesReasoning(f *fault) bool {
	message := strings.ToLower(f.message)
	return f.code == "invalid_encrypted_content" || strings.Contains(message, "signature") || strings.Contains(message, "thinking")
}
