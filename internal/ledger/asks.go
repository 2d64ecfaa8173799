package ledger

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// Headline is a request in a list. It is shortened, so nothing is approved from it.
type Headline struct {
	ID        string    `json:"id"`
	Run       string    `json:"run"`
	Kind      string    `json:"kind"`
	Op        string    `json:"op,omitempty"`
	Purpose   string    `json:"purpose"`
	Gist      string    `json:"gist"`
	Issuer    string    `json:"issuer"`
	Approvals int       `json:"approvals,omitempty"`
	OpenedAt  time.Time `json:"opened_at"`
	LapsesAt  time.Time `json:"lapses_at"`
}

// Ask is an open request in brief. Its reasons say only whose approval they need.
type Ask struct {
	Headline
	Reasons []decision.Reason `json:"reasons,omitempty"`
}

func askName(request string) string { return "the brief of " + request }

// brief keeps a request's row in asks true.
func (tx *Tx) brief(id string) {
	r := cmp.Or(tx.Tree.Open[id], tx.Tree.Notices[id])
	if r == nil {
		tx.Local().Exec(`DELETE FROM asks WHERE request = $1`, id)
		return
	}
	run := tx.Tree.Runs[r.Run]
	ask := Ask{Headline: Headline{ID: id, Run: r.Run, Kind: r.Kind, Purpose: clip(run.Chain()[0].Purpose), Gist: clip(gist(r)), Issuer: run.Issuer,
		Approvals: len(r.Answers), OpenedAt: r.Opened, LapsesAt: r.Lapses}}
	if r.Effect != nil {
		ask.Op = r.Effect.Op
	}
	for _, reason := range r.Reasons {
		ask.Reasons = append(ask.Reasons, decision.Reason{Approvers: reason.Approvers, NotIssuer: reason.NotIssuer, Governors: reason.Governors})
	}
	tx.Local().Exec(`INSERT INTO asks (request, tree, brief, loose) VALUES ($1, $2, $3, $4) ON CONFLICT (request) DO UPDATE SET brief = $3, loose = $4`,
		id, tx.Tree.ID, tx.folded.box.Seal(askName(id), []byte(value.Text(ask))), tx.Tree.Loose(r))
}

func (tx *Tx) briefAll() {
	for _, r := range tx.Tree.Asking() {
		tx.brief(r.ID)
	}
}

// Loose lists the trees with a request that is [tree.Tree.Loose].
func (v *View) Loose() ([]string, error) {
	return store.Strings(v.db, `SELECT DISTINCT tree FROM asks WHERE loose`)
}

func gist(r *tree.Request) string {
	var parts []string
	switch {
	case r.Kind == entry.Question || r.Kind == entry.AskNotice:
		return cmp.Or(r.Question, r.Claim)
	case r.Widening != nil:
		for _, p := range r.Widening.Permits {
			parts = append(parts, p.Op)
		}
		for _, meter := range slices.Sorted(maps.Keys(r.Widening.Budget)) {
			parts = append(parts, r.Widening.Budget[meter].String()+" "+meter)
		}
	case r.Effect != nil && r.Effect.Call != nil:
		names := slices.Sorted(maps.Keys(r.Effect.Call.Args))
		for _, name := range names[:min(len(names), 6)] {
			parts = append(parts, name+" "+value.Brief(r.Effect.Call.Args[name]))
		}
	}
	return strings.Join(parts, ", ")
}

func clip(text string) string {
	n := 0
	for i := range text {
		if n++; n > 120 {
			return text[:i] + "…"
		}
	}
	return text
}

// Asks lists the open requests, oldest first. They are shared, and must not be changed.
func (v *View) Asks() (all []*Ask, err error) {
	// Browsers ask every few seconds, so only a row that has changed is decrypted again.
	was, opened := *cmp.Or(v.asks.Load(), new(map[string]*Ask)), map[string]*Ask{}
	var request, id string
	var sealed, wrapped []byte
	err = store.Each(v.db, `SELECT request, tree, brief, key FROM asks JOIN trees ON id = tree WHERE key IS NOT NULL`, nil, []any{&request, &id, &sealed, &wrapped}, func() (err error) {
		ask := was[string(sealed)]
		if ask == nil || ask.ID != request {
			if ask, err = v.openAsk(request, id, sealed, wrapped); err != nil {
				// Nobody can be shown what cannot be read, and the other trees' requests still need answers.
				slog.Error("a request cannot be read; run `behest verify`", "request", request, "error", err)
				return nil
			}
		}
		all = append(all, ask)
		opened[string(sealed)] = ask
		return nil
	})
	if err != nil {
		return nil, err
	}
	v.asks.Store(&opened)
	slices.SortFunc(all, func(a, b *Ask) int {
		return cmp.Or(a.OpenedAt.Compare(b.OpenedAt), len(a.ID)-len(b.ID), strings.Compare(a.ID, b.ID))
	})
	return all, nil
}

func (v *View) openAsk(request, id string, sealed, wrapped []byte) (*Ask, error) {
	k, err := v.unwrap(id, wrapped)
	if err != nil {
		return nil, err
	}
	plain, err := k.box.Open(askName(request), sealed)
	if err != nil {
		return nil, err
	}
	ask := &Ask{}
	return ask, value.Decode(plain, ask)
}
