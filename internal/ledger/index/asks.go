package index

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

// A headline shows at most so many characters of a text, and so many arguments of a call.
const (
	headlineLength = 120
	headlineArgs   = 6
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

// UpdateAsk lists a request if it is open, encrypted under its tree's key, and otherwise takes it off the list.
func UpdateAsk(tx *store.Tx, box keys.Box, t *tree.Tree, id string) {
	r := cmp.Or(t.Open[id], t.Notices[id])
	if r == nil {
		tx.Local().Exec(`DELETE FROM asks WHERE request = $1`, id)
		return
	}
	sealed := box.Seal(askName(id), []byte(value.Text(askOf(t.Runs[r.Run], r))))
	tx.Local().Exec(`INSERT INTO asks (request, tree, brief, loose) VALUES ($1, $2, $3, $4)
		ON CONFLICT (request) DO UPDATE SET brief = $3, loose = $4`, id, t.ID, sealed, t.MayNeedNoAnswer(r))
}

// UpdateAsks is UpdateAsk for each open request of a tree.
func UpdateAsks(tx *store.Tx, box keys.Box, t *tree.Tree) {
	for _, r := range t.Asking() {
		UpdateAsk(tx, box, t, r.ID)
	}
}

func askOf(run *tree.Run, r *tree.Request) Ask {
	ask := Ask{Headline: Headline{
		ID:        r.ID,
		Run:       r.Run,
		Kind:      string(r.Kind),
		Purpose:   clip(run.Chain()[0].Purpose),
		Gist:      clip(gist(r)),
		Issuer:    run.Issuer,
		Approvals: len(r.Answers),
		OpenedAt:  r.Opened,
		LapsesAt:  r.Lapses,
	}}
	if r.Effect != nil {
		ask.Op = r.Effect.Op
	}
	if r.Changes != nil {
		ask.Op = operation.Apply
	}
	for _, reason := range r.Reasons {
		ask.Reasons = append(ask.Reasons, decision.Reason{Approvers: reason.Approvers, NotIssuer: reason.NotIssuer, Governors: reason.Governors})
	}
	return ask
}

func gist(r *tree.Request) string {
	var parts []string
	switch {
	case r.Kind == entry.AskQuestion || r.Kind == entry.AskNotice:
		return cmp.Or(r.Question, r.Claim)
	case r.Changes != nil:
		for _, change := range r.Changes.Listed {
			parts = append(parts, change.Path)
		}
	case r.Widening != nil:
		for _, p := range r.Widening.Permits {
			parts = append(parts, p.Op)
		}
		for _, meter := range slices.Sorted(maps.Keys(r.Widening.Budget)) {
			parts = append(parts, r.Widening.Budget[meter].String()+" "+meter)
		}
	case r.Effect != nil && r.Effect.Pending():
		args := r.Effect.Call().Args
		names := slices.Sorted(maps.Keys(args))
		for _, name := range names[:min(len(names), headlineArgs)] {
			parts = append(parts, name+" "+value.Brief(args[name]))
		}
	}
	return strings.Join(parts, ", ")
}

func clip(text string) string {
	characters := 0
	for i := range text {
		if characters == headlineLength {
			return text[:i] + "…"
		}
		characters++
	}
	return text
}

// Loose lists the trees with a request that is [tree.Tree.Loose].
func (r *Reader) Loose() ([]string, error) {
	return store.Strings(r.db, `SELECT DISTINCT tree FROM asks WHERE loose`)
}

// Asks lists the open requests, oldest first. They are shared, and must not be changed.
func (r *Reader) Asks() ([]*Ask, error) {
	// Browsers ask every few seconds, so only a row that has changed is decrypted again.
	var known map[string]*Ask
	if last := r.asks.Load(); last != nil {
		known = *last
	}
	var (
		all             []*Ask
		request, id     string
		sealed, wrapped []byte
	)
	opened := map[string]*Ask{}
	const query = `SELECT request, tree, brief, key FROM asks JOIN trees ON id = tree WHERE key IS NOT NULL`
	err := store.Each(r.db, query, nil, []any{&request, &id, &sealed, &wrapped}, func() (err error) {
		ask := known[string(sealed)]
		if ask == nil || ask.ID != request {
			ask, err = r.openAsk(request, id, sealed, wrapped)
		}
		if err != nil {
			// Nobody can be shown what cannot be read, and the other trees' requests still need answers.
			slog.Error("a request cannot be read; run `behest verify`", "request", request, "error", err)
			return nil
		}
		all = append(all, ask)
		opened[string(sealed)] = ask
		return nil
	})
	if err != nil {
		return nil, err
	}
	r.asks.Store(&opened)
	slices.SortFunc(all, func(a, b *Ask) int {
		return cmp.Or(a.OpenedAt.Compare(b.OpenedAt), len(a.ID)-len(b.ID), strings.Compare(a.ID, b.ID))
	})
	return all, nil
}

// ForgetAsks drops the decrypted requests from memory, as an erasure must.
func (r *Reader) ForgetAsks() { r.asks.Store(nil) }

func (r *Reader) openAsk(request, id string, sealed, wrapped []byte) (*Ask, error) {
	box, err := r.unwrap(id, wrapped)
	if err != nil {
		return nil, err
	}
	plain, err := box.Open(askName(request), sealed)
	if err != nil {
		return nil, err
	}
	ask := &Ask{}
	return ask, value.Decode(plain, ask)
}
