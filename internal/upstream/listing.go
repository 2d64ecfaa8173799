package upstream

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

// keptListing is the last listing of a connector.
type keptListing struct {
	listing *connector.Listing
	// settings is the digest of the connector's settings at the time.
	settings string
	// digest is of the row that holds it, if this node wrote that.
	digest string
}

// storedTool keeps a definition as text, since JSON within JSON would be laid out anew.
type storedTool struct {
	connector.Tool
	Text string
}

func settingsOf(set *Set, name string) string {
	return value.Digest(value.Text(set.Config.Connectors[name].MCP))
}

// list gives a connector's tools. One that has never answered with its present settings counts as wrongly set up, not as down.
func (r *Registry) list(ctx context.Context, set *Set, name string) (*connector.Listing, error) {
	if set.handles[name] == nil {
		return nil, noConnector(name)
	}
	if set.Config.Connectors[name].MCP == nil {
		return set.Connector(name).Tools(ctx)
	}
	if r.IsDown(r.store, name) {
		if last := r.lastListing(set, name); last != nil {
			return last, nil
		}
	}
	listing, err := set.Connector(name).Tools(ctx)
	if err == nil {
		r.keepListing(ctx, set, name, listing)
		return listing, nil
	}
	if next := set.successor(name, r.Current); next != nil {
		return r.list(ctx, next, name)
	}
	if _, away := errors.AsType[*connector.Away](err); !away {
		return nil, err
	}
	last := r.lastListing(set, name)
	if last == nil {
		return nil, err
	}
	if unrecorded := r.trip(name, err, true); unrecorded != nil {
		return nil, err
	}
	return last, nil
}

func (r *Registry) kept(name string) *keptListing {
	if kept, ok := r.listings.Load(name); ok {
		return kept.(*keptListing)
	}
	return nil
}

func (r *Registry) keepListing(ctx context.Context, set *Set, name string, listing *connector.Listing) {
	last := r.kept(name)
	if last != nil && last.listing == listing {
		return
	}
	tools := []storedTool{}
	for _, tool := range listing.Tools {
		text := r.scrub(string(tool.Definition))
		tool.Name = r.scrub(tool.Name)
		tool.Definition = nil
		tools = append(tools, storedTool{tool, text})
	}
	row := value.Text(tools)
	settings := settingsOf(set, name)
	kept := &keptListing{listing: listing, settings: settings, digest: value.Digest(settings + row)}
	// A listing is fetched anew each minute, and the call that does so needs no commit unless it has changed.
	if last == nil || last.digest != kept.digest {
		err := r.ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error {
			tx.Exec(`INSERT INTO listings VALUES ($1, $2, $3) ON CONFLICT (connector) DO UPDATE SET settings = $2, tools = $3`,
				name, settings, row)
			return nil
		})
		if err != nil {
			return // The next listing tries again.
		}
	}
	r.listings.Store(name, kept)
}

// lastListing is nil if the connector has never answered with its present settings.
func (r *Registry) lastListing(set *Set, name string) *connector.Listing {
	settings := settingsOf(set, name)
	if last := r.kept(name); last != nil && last.settings == settings {
		return last.listing
	}
	listing, err := storedListing(r.store, name, settings)
	if err != nil {
		slog.Error("an upstream's last tools could not be read", "connector", name, "error", err)
		return nil
	}
	if listing != nil {
		r.listings.Store(name, &keptListing{listing: listing, settings: settings})
	}
	return listing
}

func storedListing(q store.Querier, name, settings string) (*connector.Listing, error) {
	var text []byte
	found, err := store.One(q, `SELECT tools FROM listings WHERE connector = $1 AND settings = $2`, []any{name, settings}, &text)
	if err != nil || !found {
		return nil, err
	}
	var tools []storedTool
	if err := value.Decode(text, &tools); err != nil {
		return nil, err
	}
	listing := &connector.Listing{}
	for _, tool := range tools {
		tool.Definition = []byte(tool.Text)
		listing.Tools = append(listing.Tools, tool.Tool)
	}
	return listing, nil
}
