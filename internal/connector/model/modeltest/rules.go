package modeltest

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const openAIFields = `model stream stream_options tools tool_choice parallel_tool_calls temperature top_p top_logprobs
	metadata moderation store service_tier user safety_identifier prompt_cache_key prompt_cache_options prompt_cache_retention `

// fields lists, by the end of its path, what each API takes: the parameters in the vendors' SDKs, and those that their own agents add.
var fields = map[string][]string{
	"completions": strings.Fields(openAIFields + `messages audio frequency_penalty function_call functions logit_bias logprobs
		max_completion_tokens max_tokens modalities n prediction presence_penalty reasoning_effort response_format seed stop
		verbosity web_search_options`),
	"responses": strings.Fields(openAIFields + `access_programs background background_options client_metadata context_management
		conversation image include input instructions max_output_tokens max_tool_calls previous_response_id prompt reasoning
		storage_routing text truncation`),
	"messages": strings.Fields(`model max_tokens messages billing_policy cache_control compaction container context_management
		diagnostics fallback_credit_token fallbacks inference_geo mcp_servers metadata output_config resumption safeguards
		server_timeout_minutes service_tier speed stop_sequences stream system temperature thinking thread tool_choice tools top_k top_p`),
}

func checkFields(route string, wire gjson.Result) (err error) {
	for name := range wire.Map() {
		if !slices.Contains(fields[path.Base(route)], name) {
			err = errors.Join(err, fmt.Errorf("unknown parameter %q", name))
		}
	}
	return err
}

var propertyKey = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

// checkTools refuses the input schemas that a vendor does.
func checkTools(route string, wire gjson.Result) (err error) {
	atAnthropic := path.Base(route) == "messages"
	banned := []string{"oneOf", "anyOf", "allOf"}
	if !atAnthropic {
		banned = append(banned, "enum", "not")
	}
	for _, tool := range wire.Get("tools").Array() {
		for _, schema := range tool.Get("[input_schema,parameters,function.parameters]").Array() {
			for _, keyword := range banned {
				if schema.Get(keyword).Exists() {
					err = errors.Join(err, fmt.Errorf("a tool's schema must not have %s at the top level", keyword))
				}
			}
			err = errors.Join(err, checkSchema(schema, atAnthropic))
		}
	}
	return err
}

func checkSchema(schema gjson.Result, atAnthropic bool) (err error) {
	olderDraft := schema.Get("items").IsArray() || schema.Get("exclusiveMinimum").IsBool() || schema.Get("exclusiveMaximum").IsBool()
	switch {
	case atAnthropic && olderDraft:
		return errors.New("a tool's schema must match JSON Schema draft 2020-12")
	case !atAnthropic && schema.Get("type").Str == "array" && !schema.Get("items").Exists():
		return errors.New("array schema missing items")
	}
	inner := schema.Get("[items,anyOf,oneOf,allOf,$defs.@values]|@flatten").Array()
	for name, property := range schema.Get("properties").Map() {
		if atAnthropic && !propertyKey.MatchString(name) {
			err = errors.Join(err, fmt.Errorf("property keys should match pattern %s", propertyKey))
		}
		inner = append(inner, property)
	}
	for _, one := range inner {
		if one.IsObject() {
			err = errors.Join(err, checkSchema(one, atAnthropic))
		}
	}
	return err
}
