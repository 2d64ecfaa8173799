package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"behest/internal/connector"
	"behest/internal/connector/skim"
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
		onlyAsTask := gjson.GetBytes(definition, "execution.taskSupport").Str == "required"
		a.needsTask[name] = onlyAsTask && agreed.ProtocolVersion < statelessRevision
	}
	listing := &connector.Listing{Tools: tools, Stateless: a.session.stateless()}
	if listing.Equal(a.listing) {
		return nil
	}
	if a.listing != nil {
		c.options.Changed(connector.ToolsChanged)
	}
	a.listing = listing
	if nameless != nil {
		c.options.Log(fmt.Sprintf("the tools at positions %v have no name of their own, and are left out", nameless))
	}
	return nil
}

// pages gathers one field of every page, and each item once. A listing over a limit is an error, never a part of one.
// Items are not parsed here, so that a malformed tool spoils no other.
func pages(field string, get func(params map[string]any) ([]byte, error)) ([]json.RawMessage, error) {
	var all []json.RawMessage
	params := map[string]any{}
	size := 0
	seenItems := map[string]bool{}
	seenCursors := map[string]bool{}
	for range maxPages {
		raw, err := get(params)
		if err != nil {
			return nil, err
		}
		items, cursor, err := readPage(raw, field)
		if err != nil {
			return nil, err
		}
		before := len(all)
		for _, item := range items {
			if !seenItems[item] {
				seenItems[item] = true
				all = append(all, json.RawMessage(item))
			}
		}
		size += len(raw)
		if len(all) > maxTools || size > maxListingBytes {
			break
		}
		// Some servers give a cursor on their last page too, which then leads to what has been seen.
		if cursor == "" || seenCursors[cursor] && len(all) == before {
			return all, nil
		}
		seenCursors[cursor] = true
		params["cursor"] = json.RawMessage(cursor)
	}
	return nil, unreadable("it has more than %d pages, %d items or %d MiB", maxPages, maxTools, maxListingBytes>>20)
}

// readPage gives the source of each item, and that of the next page's cursor if there is one.
func readPage(raw []byte, field string) (items []string, cursor string, _ error) {
	page, whole := skim.Object(raw)
	list, agreed := page.One(field)
	items, isList := skim.Items([]byte(list))
	if !whole || !agreed || !isList && list != "" && list != "null" {
		return nil, "", unreadable("it has no list of %s", field)
	}
	cursor, agreed = page.One("nextCursor")
	if !agreed {
		return nil, "", unreadable("it has two cursors")
	}
	if cursor == "null" || cursor == `""` {
		cursor = ""
	}
	return items, cursor, nil
}

// nameOf reads only the name, so that a tool which is otherwise malformed
// reaches the gate, to be set aside there by name.
func nameOf(definition json.RawMessage) string {
	var name string
	fields, _ := skim.Object(definition)
	source, _ := fields.One("name")
	if json.Unmarshal([]byte(source), &name) != nil {
		return ""
	}
	return name
}
