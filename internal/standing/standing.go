// Package standing keeps the tasks that a person lets be issued in their name: by a
// backend that holds a key, or on a timetable. Each is snapshotted when it is added.
package standing

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/run"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

// The kinds of order.
const (
	Key      = "key"
	Schedule = "schedule"
)

// KeyPrefix begins every key's token.
const KeyPrefix = "behest_key_"

// Standing is what anyone who may see an order is shown of it.
type Standing struct {
	Name  string `json:"name"`
	Kind  string `json:"kind" enum:"key,schedule"`
	Owner string `json:"owner" doc:"The person in whose name its runs are issued."`
	File  string `json:"file"`

	Cron      string    `json:"cron,omitempty"`
	Next      time.Time `json:"next,omitzero"`
	LastRun   string    `json:"last_run,omitempty"`
	LastError string    `json:"last_error,omitempty" doc:"Why the last time passed with no run."`

	Problem string `json:"problem,omitempty" doc:"In a list: why it issues nothing, and what to do about that."`
}

// Order is a task with the inputs that its owner fixed.
type Order struct {
	Standing
	// ID is never used again, as a name may be. An order of the first release has none.
	ID       string
	Task     load.File
	Given    load.Given
	ForAgent bool
}

// Via names the order in the runs that it issues.
func (s Standing) Via() string { return s.Kind + ":" + s.Name }

// scope keeps an order's idempotency keys apart from those of an earlier one of its name.
func (o *Order) scope() string {
	if o.ID == "" {
		return ""
	}
	return "#" + o.ID
}

// Book is a home's standing orders.
type Book struct {
	store  *store.Store
	ledger *ledger.Ledger
	runs   *run.Coordinator
	box    keys.Box
	// ringing keeps two alarms from taking up one schedule at once.
	ringing sync.Mutex
}

// New opens the book in a store.
func New(s *store.Store, l *ledger.Ledger, c *run.Coordinator, master keys.Key) *Book {
	return &Book{store: s, ledger: l, runs: c, box: master.For("standing orders").Box()}
}

var (
	validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	unfit     = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
)

// Add keeps an order whose task has been checked, and gives a key's token. With no name it takes its file's.
func (b *Book) Add(ctx context.Context, o *Order) (token string, err error) {
	var hash any
	o.ID = strings.ToLower(rand.Text())
	if o.File = o.Task.Path; o.Kind == Key {
		token = KeyPrefix + strings.ToLower(rand.Text())
		hash = people.Hash(token)
	} else if o.Next, err = next(o.Cron, b.ledger.Now()); err != nil {
		return "", err
	}
	if o.Name != "" && !validName.MatchString(o.Name) {
		return "", problem.Usage.Errorf("a name is 1 to 64 letters, digits, - or _")
	}
	record := map[string]any{"file": o.File, "text": load.Text(o.Task.Text), "cron": o.Cron}
	return token, b.ledger.Note(ctx, entry.HomeStanding, o.Owner, record, func(tx *ledger.Tx) error {
		taken, err := store.Strings(tx, `SELECT substr(name, $1) FROM standing WHERE name LIKE $2`, len(o.Kind)+2, o.Kind+":%")
		if o.Name == "" {
			o.Name = load.FreshName(nameOf(o.File), taken)
		} else if slices.Contains(taken, o.Name) {
			return problem.Conflict.Errorf("there is already a %s named %s; remove it first, or choose another --name", o.Kind, o.Name)
		}
		record["added"] = o.Via()
		tx.Exec(`INSERT INTO standing VALUES ($1, $2, 0, '')`, o.Via(), hash)
		b.save(tx.Tx, o)
		return err
	})
}

func nameOf(path string) string {
	name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	if name == "task" {
		name = filepath.Base(filepath.Dir(path))
	}
	name = unfit.ReplaceAllString(name, "-")
	return name[:min(len(name), 48)]
}

func (b *Book) save(tx *store.Tx, o *Order) {
	terms, _ := json.Marshal(o)
	if tx.Exec(`UPDATE standing SET due = $1, terms = $2 WHERE name = $3`, store.Micros(o.Next), b.box.Seal(o.Via(), terms), o.Via()); !o.Next.IsZero() {
		tx.Alarm(entry.HomeTree, o.Next)
	}
}

func (b *Book) find(where string, args ...any) (orders []*Order, err error) {
	var name string
	var sealed []byte
	err = store.Each(b.store, `SELECT name, terms FROM standing WHERE `+where+` ORDER BY name`, args, []any{&name, &sealed}, func() error {
		terms, err := b.box.Open(name, sealed)
		if orders = append(orders, &Order{}); err != nil {
			return err
		}
		return value.Decode(terms, orders[len(orders)-1])
	})
	return orders, err
}

// List gives the orders of one kind that a person answers for.
func (b *Book) List(by people.Person, kind string) ([]Standing, error) {
	orders, err := b.find(`name LIKE $1`, kind+":%")
	shown := []Standing{}
	for _, o := range orders {
		if access.May(by, access.Govern, o.Owner) {
			o.Problem = o.problem()
			shown = append(shown, o.Standing)
		}
	}
	return shown, err
}

// Remove ends an order. The runs that it has issued go on.
func (b *Book) Remove(ctx context.Context, by people.Person, kind, name string) (Standing, error) {
	orders, err := b.find(`name = $1`, kind+":"+name)
	if err != nil {
		return Standing{}, err
	} else if len(orders) == 0 || !access.May(by, access.Action("DELETE /"+kind+"s/{name}"), orders[0].Owner) {
		return Standing{}, problem.Forbidden.Errorf("you have no %s named %q; `behest %[1]s list` names them", kind, name)
	}
	return orders[0].Standing, b.ledger.Note(ctx, entry.HomeStanding, by.Name, map[string]any{"removed": orders[0].Via()}, func(tx *ledger.Tx) error {
		tx.Exec(`DELETE FROM standing WHERE name = $1`, orders[0].Via())
		return nil
	})
}

// Authenticate finds the order that a key's token opens.
func (b *Book) Authenticate(token string) (*Order, error) {
	orders, err := b.find(`token = $1`, people.Hash(token))
	if err == nil && len(orders) == 0 {
		err = problem.Unauthenticated.Errorf("the key is unknown, or has been removed")
	}
	if err != nil {
		return nil, err
	}
	if owner, err := people.Find(b.store, orders[0].Owner); err != nil || owner.Disabled {
		return nil, cmp.Or(err, problem.Unauthenticated.Errorf("the key's owner is disabled"))
	}
	return orders[0], nil
}

// Issued reports whether an order, and no earlier one of its name, issued a run.
func (b *Book) Issued(o *Order, run ledger.Summary) (bool, error) {
	if run.Via != o.Via() || run.ViaID != o.ID || run.Issuer != o.Owner {
		return false, nil
	}
	if o.ID != "" {
		return true, nil
	}
	// With no id to go by, it is known by its task.
	issued, err := b.ledger.Issued(run.Run)
	if err != nil {
		return false, err
	}
	return issued.File == o.Task.Path && issued.Source == load.Text(o.Task.Text), nil
}

// Issue starts a run of an order's task. What a backend gives is external, and cannot replace what the owner fixed.
func (b *Book) Issue(ctx context.Context, o *Order, given load.Given, key string) (string, error) {
	order := run.Order{Task: o.Task, Given: load.Given{Values: map[string]any{}, Texts: map[string]string{}}, ForAgent: o.ForAgent, Via: o.Via(), ViaID: o.ID, External: given.Names()}
	for _, name := range order.External {
		if slices.Contains(o.Given.Names(), name) {
			return "", problem.Usage.Errorf("the input %s was fixed when the key was made; leave it out", name)
		}
	}
	for _, from := range []load.Given{given, o.Given} {
		maps.Copy(order.Given.Values, from.Values)
		maps.Copy(order.Given.Texts, from.Texts)
	}
	if key != "" {
		order.Key = o.Via() + o.scope() + "\x00" + key
	}
	return b.runs.Issue(ctx, people.Person{Name: o.Owner}, order)
}
