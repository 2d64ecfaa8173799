package mcp

import (
	"context"

	"behest/internal/ledger"
	"behest/internal/record/tree"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// route answers the methods that depend on the grant, and leaves the rest to the SDK.
func (d *Door) route(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		v := ctx.Value(visitKey{}).(*visit)
		if r, ok := request.(interface{ ProtocolVersion() string }); ok {
			v.modern = r.ProtocolVersion() >= stateless
		}
		viewing := func(answer func(*view) (mcp.Result, error)) (mcp.Result, error) {
			s, err := d.view(v)
			if err != nil {
				return nil, err
			}
			return answer(s)
		}
		attending := func(id jsonrpc.ID, answer func(*view) (mcp.Result, error)) (mcp.Result, error) {
			leave := d.attend(ctx, v, id, request)
			defer leave()
			return viewing(answer)
		}
		listing := func(k kind) (mcp.Result, error) {
			return viewing(func(s *view) (mcp.Result, error) { return s.items(k), nil })
		}
		switch r := request.(type) {
		case *mcp.CallToolRequest:
			if v.modern && r.ClientCapabilities() != nil && v.act == nil {
				v.tasks = r.ClientCapabilities().Extensions[tasksExtension] != nil
			}
			leave := d.attend(ctx, v, r.ID, r)
			defer leave()
			return d.call(v, r.Params), nil
		case *mcp.ListToolsRequest:
			return viewing((*view).tools)
		case *mcp.ListResourcesRequest:
			return listing(resources)
		case *mcp.ListResourceTemplatesRequest:
			return listing(templates)
		case *mcp.ListPromptsRequest:
			return listing(prompts)
		case *mcp.ReadResourceRequest:
			return attending(r.ID, func(s *view) (mcp.Result, error) { return s.read(r.Params.URI) })
		case *mcp.GetPromptRequest:
			return attending(r.ID, func(s *view) (mcp.Result, error) { return s.prompt(r.Params) })
		case *mcp.CompleteRequest:
			return attending(r.ID, func(s *view) (mcp.Result, error) { return s.complete(r.Params) })
		case *mcp.SubscriptionsListenRequest:
			leave := d.attend(ctx, v, r.ID, r)
			defer leave()
			return d.listen(ctx, v, r, func(ctx context.Context) (mcp.Result, error) { return next(ctx, method, r) })
		}
		result, err := next(ctx, method, request)
		switch r := result.(type) {
		case *mcp.InitializeResult:
			if r != nil {
				r.Capabilities = capabilities(false)
				r.Instructions = d.instructionsFor(v)
			}
		case *mcp.DiscoverResult:
			if r != nil {
				r.Capabilities = capabilities(v.act == nil)
				r.Instructions = d.instructionsFor(v)
			}
		}
		return result, err
	}
}

// instructionsFor urges behest_finish only where nothing else would end the run. An agent that Behest
// supervises ends its run by exiting, and the tool would end a session in which a person has more to ask.
func (d *Door) instructionsFor(v *visit) string {
	urged := false
	// A run that cannot be read has nothing to finish.
	_ = d.Ledger.ReadLive(v.attached, v.run, func(_ *ledger.Snapshot, run *tree.Run) error {
		urged = v.act == nil && (run.Above != nil || run.Unconfined && !v.confined)
		return nil
	})
	if urged {
		return instructions + " Call behest_finish when the task is done."
	}
	return instructions
}
