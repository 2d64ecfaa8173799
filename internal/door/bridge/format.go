package bridge

import (
	"net/http"
	"strings"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

type object = map[string]any

// format is one API's requests and errors.
type format struct {
	// api is its name in a call's arguments, and vendor the api of the connectors that speak it.
	api, vendor string
	// fields lists what a request may hold, beside what its connector allows. Any other might spend or reach more than was checked.
	fields []string
	// limits names the fields that bound the output.
	limits []string
	// own lists the types of tool that the client runs, with no date.
	own []string
	// headers lists the client's that reach the provider.
	headers []string
}

const openAIFields = `model stream stream_options tools tool_choice parallel_tool_calls temperature top_p top_logprobs metadata store
	service_tier user safety_identifier prompt_cache_key prompt_cache_options prompt_cache_retention reasoning moderation `

var (
	chat = &format{
		api:    operation.ChatAPI,
		vendor: "openai",
		limits: []string{"max_tokens", "max_completion_tokens"},
		own:    []string{"function", "custom"},
		fields: strings.Fields(openAIFields + `messages n stop seed logprobs logit_bias frequency_penalty presence_penalty response_format
			reasoning_effort verbosity functions function_call web_search_options modalities top_k min_p`),
	}
	responses = &format{
		api:    operation.ResponsesAPI,
		vendor: "openai",
		limits: []string{"max_output_tokens"},
		own:    strings.Fields("function custom namespace local_shell apply_patch computer computer_use_preview"),
		// Codex says by this header that its tools and instructions are among the input.
		headers: []string{"x-openai-internal-codex-responses-lite"},
		fields: strings.Fields(openAIFields + `input instructions include text truncation background client_metadata max_tool_calls
			access_programs image storage_routing`),
	}
	messages = &format{
		api:     operation.MessagesAPI,
		vendor:  "anthropic",
		limits:  []string{"max_tokens"},
		own:     strings.Fields("custom bash text_editor computer computer_toolset browser_toolset memory wait"),
		headers: []string{"anthropic-beta"},
		fields: strings.Fields(`model stream messages system tools tool_choice thinking temperature top_p top_k stop_sequences metadata
			service_tier speed cache_control context_management output_config output_format mcp_servers
			safeguards diagnostics inference_geo billing_policy server_timeout_minutes`),
	}
)

// errorTypes are Anthropic's. OpenAI's clients go by the status, and by the code of a spent quota.
var errorTypes = map[int]string{
	http.StatusBadRequest:            "invalid_request_error",
	http.StatusUnauthorized:          "authentication_error",
	http.StatusPaymentRequired:       "billing_error",
	http.StatusForbidden:             "permission_error",
	http.StatusNotFound:              "not_found_error",
	http.StatusRequestEntityTooLarge: "request_too_large",
	http.StatusTooManyRequests:       "rate_limit_error",
}

func (f *format) errorOf(r *refusal) object {
	detail := object{"type": "api_error", "message": r.text()}
	if kind := errorTypes[r.status]; kind != "" {
		detail["type"] = kind
	}
	if f == messages {
		return object{"type": "error", "error": detail}
	}
	detail["param"] = nil
	detail["code"] = nil
	if r.status == http.StatusPaymentRequired {
		detail["type"] = "insufficient_quota"
		detail["code"] = "insufficient_quota"
	}
	return object{"error": detail}
}

func (f *format) refuse(w http.ResponseWriter, r *refusal) {
	r.label(w.Header())
	if !r.worthRetrying() {
		w.Header().Set("X-Should-Retry", "false")
	}
	answer(w, r.status, f.errorOf(r))
}

// interruption is the event that ends a stream which the provider did not finish.
func (f *format) interruption(r *refusal) string {
	body := f.errorOf(r)
	switch f {
	case chat:
		return "data: " + value.Text(body) + "\n\n"
	case responses:
		body["type"] = "error"
		body["message"] = r.text()
		body["code"] = "server_error"
		body["param"] = nil
	}
	return "event: error\ndata: " + value.Text(body) + "\n\n"
}

func answer(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write([]byte(value.Text(body)))
}
