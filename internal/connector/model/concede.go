package model

import (
	"net/http"
	"strings"
)

// concessions are the changes to a request that a server has asked for by refusing it.
type concessions struct {
	// renamed sends max_completion_tokens for max_tokens.
	renamed bool
	// unencrypted does not ask for encrypted reasoning, of a model that does not reason.
	unencrypted bool
	// unsigned gives each turn of calls that has no thought signature Gemini's stand-in for one.
	unsigned bool
	// forgetful sends back no reasoning.
	forgetful bool
}

// leastResponse is the lowest max_output_tokens that OpenAI takes.
const leastResponse = 16

// choose sets a turn's format and concessions by what is known of the server.
func (c *Connector) choose(turn *chat, to endpoint) {
	turn.atOpenAI = to.isOpenAI()
	turn.renamed = c.renamed.Load() || turn.atOpenAI
	turn.unencrypted = c.unencrypted.Load()
	turn.format = c.api.format
	suits := turn.atOpenAI || c.wantsResponses.Load() || turn.reasonedIn(responses)
	if c.options.Format == "responses" || c.mayUseResponses() && suits && turn.maxTokens >= leastResponse {
		turn.format = responses
	}
}

func (c *Connector) mayUseResponses() bool {
	return c.options.API == "openai" && c.options.Format == ""
}

// concede changes a turn as a refusal asks, and reports whether it did. Each change is made only once.
func (c *Connector) concede(turn *chat, f *fault) bool {
	if f.status != http.StatusBadRequest && f.status != http.StatusNotFound {
		return false
	}
	inResponses := turn.format.path == responses.path
	switch {
	case !turn.renamed && refusesMaxTokens(f):
		turn.renamed = true
		c.renamed.Store(true)
	case !inResponses && c.mayUseResponses() && strings.Contains(f.message, "v1/responses"):
		turn.format = responses
		c.wantsResponses.Store(true)
	case inResponses && !turn.unencrypted && f.param == "include":
		turn.unencrypted = true
		c.unencrypted.Store(true)
	case !turn.unsigned && strings.Contains(f.message, "missing a") && strings.Contains(f.message, "thought_signature"):
		turn.unsigned = true
	case !turn.forgetful && turn.reasonedIn(turn.format) && refusesReasoning(f):
		turn.forgetful = true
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

// refusesReasoning knows the answers to reasoning that is no longer valid, since the conversation or the account has changed.
func refusesReasoning(f *fault) bool {
	message := strings.ToLower(f.message)
	return f.code == "invalid_encrypted_content" || strings.Contains(message, "signature") || strings.Contains(message, "thinking")
}
