package bridge

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/value"
)

// maxHosted bounds the decisions that one request can cause.
const maxHosted = 16

var (
	dated = regexp.MustCompile(`_\d{8}$`)
	// nests names where a block holds other blocks. A tool call's arguments are the client's data, and are not among them.
	nests = []string{"content", "output", "source", "file", "tool", "tool_changes"}
	// inspected names every key that is read here. Some servers would take it in another case.
	inspected = append(strings.Fields("type tools definition file_id audio url server_url connector_id tunnel_id execution environment"), nests...)
)

// inspect refuses whatever has the provider read more than the request holds, and finds the tools that it would run.
func (r *request) inspect() (refused *refusal) {
	edits, _ := field(r.args["context_management"], "edits").([]any)
	for _, edit := range edits {
		if kind, _ := field(edit, "type").(string); !strings.HasPrefix(kind, "clear_") {
			return invalid("context_management may only clear, since compaction is billed beyond max_tokens")
		}
	}
	if r.args["web_search_options"] != nil {
		r.host("web_search", nil)
	}
	refused = cmp.Or(r.blocks(r.args["system"]), r.blocks(r.args["instructions"]), r.blocks(r.args["messages"]), r.blocks(r.args["input"]),
		r.tools(r.args["tools"]), each(r.args["mcp_servers"], func(server object) *refusal { r.host("mcp", server["url"]); return nil }))
	if len(r.hosted) > maxHosted {
		return invalid("a request may offer at most %d tools that the provider runs", maxHosted)
	}
	return refused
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
	return each(v, func(block object) (refused *refusal) {
		kind, _ := block["type"].(string)
		stored := block["file_id"] != nil || block["audio"] != nil || kind == "item_reference" || kind == "" && block["id"] != nil && block["role"] == nil
		if stored || kind == "url" || fetches(block) {
			return invalid("an input is given by URL or by id, so its size is unknown; send its data in the request")
		}
		switch kind {
		case "compaction_trigger":
			return invalid("compaction by the provider is billed beyond the maximum output; have the model summarise instead")
		case "mcp_list_tools", "mcp_tool_listing":
		default:
			refused = cmp.Or(r.tools(block["tools"]), r.tools(block["definition"]))
		}
		for _, name := range nests {
			refused = cmp.Or(refused, r.blocks(block[name]))
		}
		return refused
	})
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
		switch {
		case tool["type"] == nil && r.format == messages:
		case !isText:
			return invalid("each tool needs a type")
		case slices.Contains(r.own, dated.ReplaceAllString(kind, "")):
		case kind == "tool_search" && tool["execution"] == "client", kind == "shell" && field(tool["environment"], "type") == "local":
		case kind == "mcp_toolset" && r.format == messages: // It only chooses among the tools of one of mcp_servers.
		default:
			servers := slices.DeleteFunc([]any{tool["server_url"], tool["connector_id"], tool["tunnel_id"]}, func(v any) bool { return v == nil })
			if servers = append(servers, nil); len(servers) > 2 {
				return invalid("a tool may name only one server")
			}
			r.host(kind, servers[0])
		}
		return r.tools(tool["tools"])
	})
}

func (r *request) host(kind string, server any) {
	args := object{"type": kind}
	if server != nil {
		args["server"] = server
	}
	if len(r.hosted) <= maxHosted && !slices.ContainsFunc(r.hosted, func(known object) bool { return value.Equal(known, args) }) {
		r.hosted = append(r.hosted, args)
	}
}
