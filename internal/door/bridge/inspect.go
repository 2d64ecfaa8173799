package bridge

import (
	"cmp"
	"slices"
	"strings"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

const (
	// maxHosted bounds the decisions that one request can cause.
	maxHosted = 16
	// defaultUses is how often the provider may run a tool of its own, unless the client says, and maxUses the most that it can say.
	defaultUses = 8
	maxUses     = 100
)

// Estimates of the input, in tokens, that a request's size does not show.
const (
	// toolTokens is the description of a tool that the provider defines and the client runs, and toolsetTokens that of a family of them.
	toolTokens    = 2000
	toolsetTokens = 8000
)

// mediaTokens is the least for which an image or a file counts, by vendor. A large image can be a small file.
var mediaTokens = map[string]int64{"anthropic": 5000, "openai": 12_000}

var (
	// nests names where a block holds other blocks. A tool call's arguments are the client's data, and are not among them.
	nests = []string{"content", "output", "source", "file", "tool", "tool_changes"}
	// inspected names every key that is read here. Some servers would take it in another case.
	inspected = append(strings.Fields(`type tools definition file_id audio url server_url connector_id tunnel_id
		execution environment model max_uses`), nests...)
)

// inspect refuses whatever has the provider read more than the request holds,
// and finds the tools that it would run and the input that it would add.
func (r *request) inspect() *refusal {
	edits, _ := field(r.args["context_management"], "edits").([]any)
	for _, edit := range edits {
		if kind, _ := field(edit, "type").(string); !strings.HasPrefix(kind, "clear_") {
			return invalid("context_management may only clear, since compaction is billed beyond max_tokens")
		}
	}
	if r.args["web_search_options"] != nil {
		r.host("web_search", nil, 1)
	}
	refused := r.inspectContent()
	if len(r.hosted) > maxHosted {
		return invalid("a request may offer at most %d tools that the provider runs", maxHosted)
	}
	return refused
}

// inspectContent goes through the request's conversation, tools and servers.
func (r *request) inspectContent() *refusal {
	for _, name := range []string{"system", "instructions", "messages", "input"} {
		if refused := r.blocks(r.args[name]); refused != nil {
			return refused
		}
	}
	if refused := r.tools(r.args["tools"]); refused != nil {
		return refused
	}
	return each(r.args["mcp_servers"], func(server object) *refusal {
		r.host("mcp", server["url"], 0)
		return nil
	})
}

// each visits an object, or those in a list.
func each(v any, visit func(object) *refusal) *refusal {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			if refused := each(item, visit); refused != nil {
				return refused
			}
		}
	case object:
		for _, name := range inspected {
			if err := constraint.Lookalike(v, name); err != nil {
				return invalid("%v", err)
			}
		}
		return visit(v)
	}
	return nil
}

func (r *request) blocks(v any) *refusal {
	return each(v, func(block object) *refusal {
		kind, _ := block["type"].(string)
		reference := kind == "item_reference" || kind == "" && block["id"] != nil && block["role"] == nil
		stored := reference || block["file_id"] != nil || block["audio"] != nil
		if stored || kind == "url" || fetches(block) {
			return invalid("an input is given by URL or by id, so its size is unknown; send its data in the request")
		}
		if data := inlineData(block); data != "" {
			r.relay.Added += max(0, mediaTokens[r.vendor]-int64(len(data)))
		}
		switch kind {
		case "compaction_trigger":
			return invalid("compaction by the provider is billed beyond the maximum output; have the model summarise instead")
		case "mcp_list_tools", "mcp_tool_listing":
		default:
			for _, name := range []string{"tools", "definition"} {
				if refused := r.tools(block[name]); refused != nil {
					return refused
				}
			}
		}
		for _, name := range nests {
			if refused := r.blocks(block[name]); refused != nil {
				return refused
			}
		}
		return nil
	})
}

// inlineData is the image or the file that a block holds, if it does.
func inlineData(block object) string {
	candidates := []any{block["file_data"], block["image_url"], field(block["image_url"], "url"), block["file_url"]}
	if block["type"] == "base64" {
		candidates = append(candidates, block["data"])
	}
	for _, candidate := range candidates {
		if data, _ := candidate.(string); data != "" {
			return data
		}
	}
	return ""
}

// fetches reports whether a block has an image_url, a file_url or the like that does not hold its own data.
func fetches(block object) bool {
	for name, v := range block {
		if v == nil || !strings.HasSuffix(strings.ToLower(name), "_url") {
			continue
		}
		if inner, nested := v.(object); nested && constraint.Lookalike(inner, "url") == nil {
			v = inner["url"]
		}
		if url, _ := v.(string); !strings.HasPrefix(url, "data:") {
			return true
		}
	}
	return false
}

func (r *request) tools(v any) *refusal {
	return each(v, func(tool object) *refusal {
		kind, isText := tool["type"].(string)
		name := cmp.Or(operation.DatedTool(kind), kind)
		switch {
		case tool["type"] == nil && r.format == messages:
		case !isText:
			return invalid("each tool needs a type")
		case slices.Contains(r.own, name), (kind == "tool_search" || kind == "video_read") && tool["execution"] == "client",
			kind == "shell" && field(tool["environment"], "type") == "local":
			r.relay.Added += describedIn(name)
		case kind == "mcp_toolset" && r.format == messages: // It only chooses among the tools of one of mcp_servers.
		default:
			servers := slices.DeleteFunc([]any{tool["server_url"], tool["connector_id"], tool["tunnel_id"]}, func(v any) bool { return v == nil })
			if len(servers) > 1 {
				return invalid("a tool may name only one server")
			}
			var server any
			if len(servers) == 1 {
				server = servers[0]
			}
			r.host(kind, server, count(tool["max_uses"]))
			// The advisor is the operator's choice, as the model is: the task's permit and the price are for that one.
			if name == operation.AdvisorTool || tool["model"] != nil && r.format == messages {
				tool["model"] = r.model.advisor
				r.relay.Advisor = true
			}
		}
		return r.tools(tool["tools"])
	})
}

// describedIn is the tokens in which the provider describes to the model a tool that the client runs.
func describedIn(name string) int64 {
	switch {
	case name == "function" || name == "custom" || name == "namespace":
		return 0
	case strings.HasSuffix(name, "_toolset"):
		return toolsetTokens
	}
	return toolTokens
}

// host notes a tool that the provider runs, and the client's limit on its uses, or 0.
func (r *request) host(kind string, server any, uses int64) {
	// Anthropic limits the uses of each tool, and OpenAI those of all together.
	if r.format == messages {
		r.relay.Tools = min(r.relay.Tools+1, maxHosted)
	} else {
		r.relay.Tools = 1
		uses = cmp.Or(count(r.args["max_tool_calls"]), uses)
	}
	r.relay.Uses = max(r.relay.Uses, min(cmp.Or(uses, defaultUses), maxUses))
	args := object{"type": kind}
	if server != nil {
		args["server"] = server
	}
	if len(r.hosted) <= maxHosted && !slices.ContainsFunc(r.hosted, func(known object) bool { return value.Equal(known, args) }) {
		r.hosted = append(r.hosted, args)
	}
}
