package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/connector"
)

// Limits on one listing.
const (
	maxPages        = 1000
	maxTools        = 10000
	maxListingBytes = 32 << 20
)

// list asks a's session for its tools, and replaces a's listing if they differ.
func (c *Connector) list(ctx context.Context, a *attempt) error {
	a.session.changed.Store(false)
	definitions, err := a.session.definitions(ctx)
	if err != nil {
		return fmt.Errorf("listing tools: %w", err)
	}
	var tools []connector.Tool
	var nameless []int
	for i, definition := range definitions {
		if name := nameOf(definition); name != "" {
			tools = append(tools, connector.Tool{Name: name, Definition: definition})
		} else {
			nameless = append(nameless, i+1)
		}
	}
	same := func(a, b connector.Tool) bool { return bytes.Equal(a.Definition, b.Definition) }
	if a.listing != nil && slices.EqualFunc(a.listing.Tools, tools, same) {
		return nil
	}
	a.listing = &connector.Listing{Tools: tools}
	if nameless != nil {
		c.options.Log(fmt.Sprintf("the tools at positions %v have no name, and are left out", nameless))
	}
	return nil
}

// definitions follows every page. A listing over a limit is an error, never a part of one.
func (s *session) definitions(ctx context.Context) (all []json.RawMessage, _ error) {
	cursor, size := "", 0
	for range maxPages {
		raw, err := ask(ctx, s.wire, s.client.ListTools, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			return nil, err
		}
		var page struct {
			Tools      []json.RawMessage `json:"tools"`
			NextCursor string            `json:"nextCursor"`
		}
		if err := json.Unmarshal(raw, &page); err != nil {
			return nil, unreadable("%w", err)
		}
		all, cursor, size = append(all, page.Tools...), page.NextCursor, size+len(raw)
		if len(all) > maxTools || size > maxListingBytes {
			break
		}
		if cursor == "" {
			return all, nil
		}
	}
	return nil, unreadable("it has more than %d pages, %d tools or %d MiB", maxPages, maxTools, maxListingBytes>>20)
}

// nameOf reads only the name, so that a tool which is otherwise malformed
// reaches the gate, to be set aside there by name.
func nameOf(definition json.RawMessage) (name string) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(definition, &fields) != nil || json.Unmarshal(fields["name"], &name) != nil {
		return ""
	}
	return name
}
