package gate

import (
	"context"
	"errors"
	"log/slog"

	"behest/internal/connector"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// An upstream's last list of tools stands in while it is down, so that tasks are issued, agents and models
// see the same tools, and calls are checked before they are held. None is sent on the strength of it.

type listed struct {
	// digest is of the row that holds it, if this node wrote that.
	settings, digest string
	*connector.Listing
}

func settingsOf(w *World, name string) string {
	return value.Digest(value.Text(w.Config.Connectors[name].MCP))
}

// tools lists a connector's operations. One that has never answered with its present settings is wrong, not down.
func (g *Gate) tools(ctx context.Context, w *World, name string) (*connector.Listing, error) {
	if w.berths[name] == nil {
		return nil, noConnector(name)
	} else if w.Config.Connectors[name].MCP == nil {
		return w.connector(name).Tools(ctx)
	}
	if g.down(g.Store, name) {
		if last := g.lastListing(w, name); last != nil {
			return last, nil
		}
	}
	listing, err := w.connector(name).Tools(ctx)
	if err == nil {
		g.keepListing(ctx, w, name, listing)
	} else if next := g.successor(w, name); next != nil {
		return g.tools(ctx, next, name)
	} else if _, away := errors.AsType[*connector.Away](err); away {
		if last := g.lastListing(w, name); last != nil && g.trip(name, err, true) == nil {
			return last, nil
		}
	}
	return listing, err
}

// storedTool keeps a definition as text, since JSON within JSON would be laid out anew.
type storedTool struct {
	connector.Tool
	Text string
}

func (g *Gate) keepListing(ctx context.Context, w *World, name string, listing *connector.Listing) {
	u := g.upstream(name)
	last := u.listed.Load()
	if last != nil && last.Listing == listing {
		return
	}
	kept, tools := &listed{settings: settingsOf(w, name), Listing: listing}, []storedTool{}
	for _, tool := range listing.Tools {
		text := g.scrub(string(tool.Definition))
		tool.Name, tool.Definition = g.scrub(tool.Name), nil
		tools = append(tools, storedTool{tool, text})
	}
	// A listing is fetched anew each minute, and the call that does so owes no commit unless it has changed.
	row := value.Text(tools)
	if kept.digest = value.Digest(kept.settings + row); last != nil && last.digest == kept.digest {
		u.listed.Store(kept)
		return
	}
	err := g.ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error {
		tx.Exec(`INSERT INTO listings VALUES ($1, $2, $3) ON CONFLICT (connector) DO UPDATE SET settings = $2, tools = $3`, name, kept.settings, row)
		return nil
	})
	if err == nil {
		u.listed.Store(kept)
	}
}

func (g *Gate) lastListing(w *World, name string) *connector.Listing {
	u, settings := g.upstream(name), settingsOf(w, name)
	if last := u.listed.Load(); last != nil && last.settings == settings {
		return last.Listing
	}
	var text []byte
	var tools []storedTool
	found, err := store.One(g.Store, `SELECT tools FROM listings WHERE connector = $1 AND settings = $2`, []any{name, settings}, &text)
	if found {
		err = value.Decode(text, &tools)
	}
	if err != nil {
		slog.Error("an upstream's last tools could not be read", "connector", name, "error", err)
	}
	if !found || err != nil {
		return nil
	}
	listing := &connector.Listing{}
	for _, tool := range tools {
		tool.Definition = []byte(tool.Text)
		listing.Tools = append(listing.Tools, tool.Tool)
	}
	u.listed.Store(&listed{settings: settings, Listing: listing})
	return listing
}
