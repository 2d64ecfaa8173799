package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// method is a method of MCP that is offered as a read.
type method struct {
	name string
	// field is the part of the result that it cannot be without.
	field       string
	paged       bool
	description string
	// input is the middle of its input schema.
	input string
}

const (
	noInput     = `"properties":{}`
	aString     = `{"type":"string"}`
	someStrings = `{"type":"object","additionalProperties":` + aString + `}`
)

var methods = map[string]method{
	operation.ListResources: {
		name:        "resources/list",
		field:       "resources",
		paged:       true,
		description: "List the server's resources.",
		input:       noInput,
	},
	operation.ListTemplates: {
		name:        "resources/templates/list",
		field:       "resourceTemplates",
		paged:       true,
		description: "List the server's resource templates.",
		input:       noInput,
	},
	operation.ListPrompts: {
		name:        "prompts/list",
		field:       "prompts",
		paged:       true,
		description: "List the server's prompts.",
		input:       noInput,
	},
	operation.ReadResource: {
		name:        "resources/read",
		field:       "contents",
		description: "Read the resource at a URI.",
		input:       `"required":["uri"],"properties":{"uri":` + aString + `}`,
	},
	operation.GetPrompt: {
		name:        "prompts/get",
		field:       "messages",
		description: "Get a prompt, filled in with its arguments.",
		input:       `"required":["name"],"properties":{"name":` + aString + `,"arguments":` + someStrings + `}`,
	},
	operation.Complete: {
		name:        "completion/complete",
		field:       "completion",
		description: "Suggest values for an argument of a prompt (name) or of a resource template (uri).",
		input: `"required":["argument","value"],"oneOf":[{"required":["name"]},{"required":["uri"]}],` +
			`"properties":{"name":` + aString + `,"uri":` + aString + `,"argument":` + aString +
			`,"value":` + aString + `,"arguments":` + someStrings + `}`,
	},
}

// methodDefinition is a tool's definition, given its name, its description and the middle of its input schema.
const methodDefinition = `{"name":%q,"description":%q,"annotations":{"readOnlyHint":true},` +
	`"inputSchema":{"type":"object","additionalProperties":false,%s}}`

// offered gives the methods that an upstream has declared, as operations.
func offered(declared *sdk.ServerCapabilities) []connector.Tool {
	var names []string
	if declared.Resources != nil {
		names = append(names, operation.ListResources, operation.ListTemplates, operation.ReadResource)
	}
	if declared.Prompts != nil {
		names = append(names, operation.ListPrompts, operation.GetPrompt)
	}
	if declared.Completions != nil {
		names = append(names, operation.Complete)
	}
	var tools []connector.Tool
	for _, name := range names {
		definition := fmt.Appendf(nil, methodDefinition, name, methods[name].description, methods[name].input)
		tools = append(tools, connector.Tool{Name: name, Effect: operation.Read, Definition: definition})
	}
	return tools
}

// read calls a method. The result's fields are the upstream's, and those of an error are its JSON-RPC code.
func (c *Connector) read(ctx context.Context, call connector.Call, m method) (operation.Result, error) {
	fields, err := c.fetch(ctx, call, m)
	if status, ok := errors.AsType[*statusError](err); ok && status.rpcCode == jsonrpc.CodeInvalidParams {
		err = &jsonrpc.Error{Code: status.rpcCode, Message: status.message}
	}
	if sent, ok := errors.AsType[*jsonrpc.Error](err); ok && !leavesOutcomeOpen(sent) {
		result := operation.Failure(sent.Message)
		result.Structured = map[string]any{"code": value.Int(sent.Code).Number()}
		return result, nil
	}
	if err != nil {
		return classify(err)
	}
	if fields[m.field] == nil {
		return operation.Result{}, unreadable("it has no %s", m.field)
	}
	maps.DeleteFunc(fields, func(name string, _ any) bool {
		return slices.Contains([]string{"_meta", "resultType", "ttlMs", "cacheScope"}, name)
	})
	return operation.Result{Structured: fields}, nil
}

func (c *Connector) fetch(ctx context.Context, call connector.Call, m method) (map[string]any, error) {
	if !m.paged {
		return c.finalResult(ctx, call, m.name, paramsOf(call))
	}
	items, err := pages(m.field, func(params map[string]any) ([]byte, error) {
		page, err := c.send(ctx, call, m.name, params)
		if params["cursor"] != nil {
			err = afterSending(err)
		}
		return page, err
	})
	if err != nil {
		return nil, err
	}
	var size, footprint int
	for _, item := range items {
		size += len(item)
		footprint += value.FootprintOfJSON(item)
	}
	if footprint > value.MaxFootprint {
		return nil, unreadable("%w", value.ErrTooLarge)
	}
	if err := call.MakeRoom(size, footprint); err != nil {
		return nil, err
	}
	list := make([]any, len(items))
	for i, item := range items {
		list[i], err = value.Parse(item)
		if err != nil {
			return nil, unreadable("%w", err)
		}
	}
	return map[string]any{m.field: list}, nil
}

// paramsOf nests a completion's arguments, which are flat so that a permit limits name and uri as it does elsewhere.
func paramsOf(call connector.Call) map[string]any {
	args := call.Args()
	if call.Op() != operation.Complete {
		return args
	}
	params := map[string]any{
		"ref":      map[string]any{"type": "ref/prompt", "name": args["name"]},
		"argument": map[string]any{"name": args["argument"], "value": args["value"]},
	}
	if args["uri"] != nil {
		params["ref"] = map[string]any{"type": "ref/resource", "uri": args["uri"]}
	}
	if args["arguments"] != nil {
		params["context"] = map[string]any{"arguments": args["arguments"]}
	}
	return params
}
