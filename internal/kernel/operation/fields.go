package operation

import (
	"maps"
	"slices"
	"strings"
)

// governed gives, for the fields of a request to a model that no setting may add or admit, the reason.
// It covers the vendors' APIs and the extensions of llama.cpp, vLLM, Ollama, Gemini and OpenRouter.
var governed = func() map[string]string {
	reasons := map[string]string{}
	for reason, names := range map[string]string{
		"Behest sets or checks it": `relay model messages input system instructions tools functions stream stream_options
			mcp_servers web_search_options context_management`,
		"it sets the length of the output": `max_tokens max_completion_tokens max_output_tokens max_new_tokens
			n_predict num_predict max_tool_calls`,
		"it multiplies the output": `n n_cmpl best_of candidate_count use_beam_search prediction compaction`,
		"it brings in another model, or a tool that the provider runs": `models fallbacks fallback_credit_token
			plugins search_parameters multi_agent`,
		"it has the provider keep the conversation, or read one that it kept": `store background previous_response_id conversation prompt
			thread container cached_content resumption`,
		"it changes which tokens are reported": `response_fields`,
	} {
		for name := range strings.FieldsSeq(names) {
			reasons[plainName(name)] = reason
		}
	}
	return reasons
}()

// wrappers names the fields inside which some servers take a request's settings again.
var wrappers = []string{"extrabody", "google", "options", "generationconfig", "samplingparams"}

// plainName folds the spellings that some server takes for one name: max_tokens, Max_Tokens, maxTokens.
func plainName(name string) string {
	return strings.ToLower(strings.ToUpper(strings.ReplaceAll(name, "_", "")))
}

// Governed finds in a field of a request to a model, with the value v, something that would escape
// the meter or a check. It gives its name and the reason, which is empty if there is none.
func Governed(name string, v any) (field, reason string) {
	return findField(name, v, func(plain string) string { return governed[plain] })
}

// priceFields names the fields that choose among a model's prices, by [plainName].
var priceFields = []string{"servicetier", "speed", "inferencegeo", "billingpolicy", "modalities", "audio"}

// Priced is like [Governed], for what chooses among a model's prices. An operator may set that, and a client may not.
func Priced(name string, v any) (field, reason string) {
	return findField(name, v, func(plain string) string {
		if slices.Contains(priceFields, plain) {
			return "it changes the price"
		}
		return ""
	})
}

// findField gives the first field against which there is a reason: the one named, or one that it wraps.
func findField(name string, v any, against func(plain string) string) (field, reason string) {
	if reason := against(plainName(name)); reason != "" {
		return name, reason
	}
	if !slices.Contains(wrappers, plainName(name)) {
		return "", ""
	}
	inner, _ := v.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(inner)) {
		if field, reason := findField(key, inner[key], against); reason != "" {
			return name + "." + field, reason
		}
	}
	return "", ""
}

// CachingAsked is the longest caching for which some fields of a request to a model ask, at any depth.
func CachingAsked(v any) Caching {
	asked := NoCaching
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			asked = max(asked, CachingAsked(item))
		}
	case map[string]any:
		for key, field := range v {
			asked = max(asked, CachingAsked(field), cachingOf(key, field))
		}
	}
	return asked
}

func cachingOf(key string, field any) Caching {
	switch key {
	case "cache_control", "caching", "prompt_cache_options", "prompt_cache_breakpoint":
	default:
		return NoCaching
	}
	settings, isObject := field.(map[string]any)
	switch {
	case !isObject:
		return NoCaching
	case settings["ttl"] == nil || settings["ttl"] == "5m" || settings["ttl"] == "30m":
		return ShortCaching
	}
	return LongCaching
}
