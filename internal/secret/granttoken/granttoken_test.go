package granttoken_test

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/secret/granttoken"
	"behest/internal/secret/keys"
	"behest/internal/secret/oauth"
	"behest/internal/secret/oauth/oauthtest"
	"behest/internal/store"
	"behest/internal/store/lease"
)

// node shares only the database and the logins with the others.
type node struct {
	*granttoken.Store
	*lease.Table
	logins *sync.Map
	hidden sync.Map
}

func (n *node) Login(name string) ([]byte, error) {
	record, _ := n.logins.LoadOrStore(name, []byte{})
	return record.([]byte), nil
}

func (n *node) SetLogin(_ context.Context, c oauth.Change) error {
	n.logins.Store(c.Connector, c.Record)
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNodesShareOneLoan(t *testing.T) {
	ctx, provider, master, logins := t.Context(), oauthtest.New(t), keys.NewMaster(), &sync.Map{}
	s, err := store.Open(ctx, filepath.Join(t.TempDir(), "db"), time.Second)
	must(t, err)
	defer s.Close()
	var nodes [3]*node
	for i := range nodes {
		l, err := ledger.Open(ctx, s, master.Ledger(), time.Now)
		must(t, err)
		n := &node{Table: lease.New(s), logins: logins}
		n.Store = granttoken.New(granttoken.Parts{Store: s, Ledger: l, Keeper: oauth.NewKeeper(n, time.Now, nil), Key: master.For("loans"),
			Hide: func(token string, _ time.Time) { n.hidden.Store(token, true) }})
		nodes[i] = n
	}
	run, _, err := nodes[0].Ledger.Issue(ctx, "owner", "", &entry.Issued{Grant: &grant.Grant{}})
	must(t, err)
	terms := granttoken.Terms{By: oauth.ByExchange, Scopes: map[string][]string{"*": {"write"}}, Upstream: oauth.Upstream{Name: "notes", URL: provider.URL, Resource: provider.URL,
		Direct: true, Unattended: true, Issuer: provider.Issuer, ClientID: oauthtest.ClientID,
		Secret: func(context.Context) (string, error) { return oauthtest.ClientSecret, nil }}}
	together := func(rejected string, lent int) string {
		var callers sync.WaitGroup
		for i := range 16 {
			callers.Go(func() {
				token, err := nodes[i%2].Token(ctx, terms, run, []string{"note", "token", "wipe"}[i%3], rejected)
				if all := provider.State().Lent; err != nil || len(all) != lent || token != all[lent-1] {
					t.Errorf("got %q, %v; want the last of %d in %q", token, err, lent, all)
				}
			})
		}
		callers.Wait()
		return provider.State().Lent[lent-1]
	}
	second := together(together("", 1), 2)

	idle := nodes[2]
	must(t, idle.Learn())
	if _, hidden := idle.hidden.Load(second); !hidden {
		t.Error("a node that never used the token would not scrub it")
	}
	loans, err := idle.Of(s, entry.TreeOf(run))
	if err != nil || len(loans) != 1 || !slices.Equal(loans[0].Ops, []string{"notes.note", "notes.token", "notes.wipe"}) {
		t.Fatalf("the loans are %+v, %v", loans, err)
	}
	must(t, idle.Recall(ctx, entry.TreeOf(run), loans[0].ID, nil))
	if state := provider.State(); !slices.Equal(state.Revoked, state.Lent) {
		t.Errorf("of %q, %q were revoked", state.Lent, state.Revoked)
	}
	together("", 3)
}
