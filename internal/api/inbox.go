package api

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"

	"behest/internal/audit/report"
	"behest/internal/gate"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/tree"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/problem"
)

// Inbox is the open requests that the caller may answer, in brief.
type Inbox struct {
	Open     int               `json:"open"`
	Stamp    string            `json:"stamp" doc:"It changes when a request opens, closes or gains an approval."`
	Offset   int               `json:"offset"`
	Requests []report.Headline `json:"requests" doc:"Oldest first."`
}

// viewer is all that decides which of a tree's requests concern someone.
type viewer struct{ name, role, config string }

// tray is what concerned one viewer in one tree, as of an entry.
type tray struct {
	head int64
	rows []report.Headline
}

type inboxQuery struct {
	Offset int    `query:"offset" minimum:"0"`
	Limit  int    `query:"limit" default:"100" minimum:"0" maximum:"1000"`
	Around string `query:"around" doc:"In place of offset: the page that holds this request, if it is open."`
}

func (p *Parts) inboxRoutes() {
	// Browsers ask every few seconds, so only the trees that have grown since a viewer last asked are read again.
	trays, _ := lru.New[viewer, map[string]tray](256)
	route(p, anyone, "GET /inbox", "read-inbox", "Give a page of the open requests that the caller may answer, in brief", func(c caller, in *inboxQuery) (Inbox, error) {
		w := p.Gate.World()
		who := viewer{c.Name, c.Role, w.Config.Version}
		kept, _ := trays.Get(who)
		fresh, err := p.trays(c, w, kept)
		if err != nil {
			return Inbox{}, err
		}
		trays.Add(who, fresh)
		return p.inbox(fresh, in), nil
	})
	route(p, anyone, "GET /requests/{id}", "show-request", "Show a request, open or closed, with the source of each value", p.dossier)
}

func (p *Parts) trays(c caller, w *gate.World, kept map[string]tray) (map[string]tray, error) {
	heads, err := p.Ledger.AskingHeads()
	fresh := make(map[string]tray, len(heads))
	var mu sync.Mutex
	var readers errgroup.Group
	readers.SetLimit(16)
	put := func(id string, t tray) { mu.Lock(); fresh[id] = t; mu.Unlock() }
	for id, head := range heads {
		if kept[id].head == head {
			put(id, kept[id])
			continue
		}
		readers.Go(func() error {
			var t tray
			err := p.Ledger.Update(c, id, func(tx *ledger.Tx) error {
				t = tray{head: tx.Tree.Seq}
				for _, r := range tree.InOrder(tx.Tree.Open) {
					if run := tx.Tree.Runs[r.Run]; gate.Concerns(w, c.Person, run, r) {
						t.rows = append(t.rows, report.OfRequest(run, r).Headline())
					}
				}
				return nil
			})
			if put(id, t); errors.Is(err, ledger.ErrErased) {
				return nil
			}
			return err
		})
	}
	return fresh, errors.Join(err, readers.Wait())
}

func (p *Parts) inbox(trays map[string]tray, in *inboxQuery) Inbox {
	rows, now := []report.Headline{}, p.Ledger.Now()
	for _, t := range trays {
		for _, row := range t.rows {
			if now.Before(row.LapsesAt) {
				rows = append(rows, row)
			}
		}
	}
	slices.SortFunc(rows, func(a, b report.Headline) int {
		return cmp.Or(a.OpenedAt.Compare(b.OpenedAt), len(a.ID)-len(b.ID), strings.Compare(a.ID, b.ID))
	})
	var stamp strings.Builder
	offset := min(in.Offset, len(rows))
	for i, row := range rows {
		if stamp.WriteString(row.ID + strings.Repeat("+", row.Approvals)); row.ID == in.Around && in.Limit > 0 {
			offset = i - i%in.Limit
		}
	}
	return Inbox{len(rows), value.Digest(stamp.String()), offset, rows[offset:min(offset+in.Limit, len(rows))]}
}

func (p *Parts) dossier(c caller, in *ByID) (d report.Dossier, err error) {
	w, missing := p.Gate.World(), problem.NotFound.Errorf("there is no request %q; `behest requests` lists the open ones", in.ID)
	err = p.Ledger.Update(c, entry.TreeOf(in.ID), func(tx *ledger.Tx) (err error) {
		r := tx.Tree.Requests[in.ID]
		if r == nil {
			return missing
		} else if !gate.Concerns(w, c.Person, tx.Tree.Runs[r.Run], r) {
			return problem.Forbidden.Errorf("%s, in the role %s, may not see or answer %s", c.Name, c.Role, in.ID)
		}
		d, err = report.OfDossier(tx, r)
		return err
	})
	if problem.Of(err) == problem.NotFound {
		return d, missing
	} else if err != nil {
		return d, err
	}
	return d, d.NameSources(p.Ledger)
}
