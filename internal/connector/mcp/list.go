package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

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
	agreed := a.session.client.InitializeResult()
	declared := cmp.Or(agreed.Capabilities, &sdk.ServerCapabilities{})
	tools := offered(declared)
	var definitions []json.RawMessage
	if declared.Tools != nil || tools == nil {
		var err error
		definitions, err = pages("tools", func(params map[string]any) ([]byte, error) {
			return a.session.ask(ctx, connector.Call{}, "tools/list", params)
		})
		if err != nil {
			return fmt.Errorf("listing tools: %w", err)
		}
	}
	var nameless []int
	a.needsTask = map[string]bool{}
	for i, definition := range definitions {
		name := nameOf(definition)
		if _, reserved := methods[name]; name == "" || reserved {
			nameless = append(nameless, i+1)
			continue
		}
		tools = append(tools, connector.Tool{Name: name, Definition: definition})
		a.needsTask[name] = agreed.ProtocolVersion < statelessRevision && gjson.GetBytes(definition, "execution.taskSupport").Str == "required"
	}
	same := func(a, b connector.Tool) bool { return bytes.Equal(a.Definition, b.Definition) }
	if a.listing != nil && slices.EqualFunc(a.listing.Tools, tools, same) {
		return nil
	}
	if a.listing != nil {
		c.editions.tools.Add(1)
	}
	a.listing = &connector.Listing{Tools: tools}
	if nameless != nil {
		c.options.Log(fmt.Sprintf("the tools at positions %v have no name of their own, and are left out", nameless))
	}
	return nil
}

// pages gathers one field of every page. A listing over a limit is an error, never a part of one.
func pages(field string, get func(params map[string]any) ([]byte, error)) (all []json.RawMessage, _ error) {
	params, size := map[string]any{}, 0
	for range maxPages {
		raw, err := get(params)
		if err != nil {
			return nil, err
		}
		page := map[string]json.RawMessage{field: []byte("null"), "nextCursor": []byte("null")}
		var items []json.RawMessage
		var cursor string
		if err := cmp.Or(json.Unmarshal(raw, &page), json.Unmarshal(page[field], &items), json.Unmarshal(page["nextCursor"], &cursor)); err != nil {
			return nil, unreadable("%w", err)
		}
		all, params["cursor"], size = append(all, items...), cursor, size+len(raw)
		if len(all) > maxTools || size > maxListingBytes {
			break
		}
		if cursor == "" {
			return all, nil
		}
	}
	return nil, unreadable("it has more than %d pages, %d items or %d MiB", maxPages, maxTools, maxListingBytes>>20)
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
