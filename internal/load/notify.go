package load

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// The kinds of receiver, what one may be told of, and the payloads that it may be sent.
const (
	Webhook = "webhook"
	Slack   = "slack"
	Command = "command"

	OnRequest = "request"
	OnAnswer  = "answer"
	OnEnd     = "end"
	OnExpiry  = "expiry"

	WithPurpose  = "purpose"
	WithReasons  = "reasons"
	WithQuestion = "question"
	WithArgs     = "args"
)

const (
	maxReceivers       = 32
	maxReceiverTimeout = 5 * time.Minute
)

// Receiver is one item of `notify`.
type Receiver struct {
	Name, Kind string
	// ID is its given name, or else a digest of where it is, so that its place in the list does not matter.
	ID string
	// URL, Secret and the values of Headers and Env may hold credential://NAME.
	URL, Secret  string
	Headers, Env map[string]string
	Command      []string
	Dir          string
	Timeout      time.Duration

	On, Include []string
	// An empty filter passes all. Kinds and Ops filter requests and answers, and States ends.
	Kinds, Ops, States, Issuers []string
	// After is how long a request must have waited. Remind parts reminders, of which there are at most Reminders unless that is zero.
	After, Remind time.Duration
	Reminders     int
	// Warn is how long before an expiry it is told.
	Warn time.Duration
}

func (g *grants) receivers(n *node) (all []*Receiver) {
	kinds, places, names := map[string]int{}, map[string]int{}, map[string]bool{}
	for _, item := range g.several(n) {
		r := g.receiver(item)
		if r == nil {
			continue
		}
		if kinds[r.Kind]++; r.Name == "" {
			place := value.Digest(value.Text([]any{r.Kind, r.URL, r.Command}))
			places[place]++
			r.Name, r.ID = strings.TrimSuffix(fmt.Sprintf("%s-%d", r.Kind, kinds[r.Kind]), "-1"), fmt.Sprintf("%s %d", place, places[place])
		}
		if names[r.Name] {
			g.fail(item, "give each a name of its own", "two receivers are named %q", r.Name)
		}
		names[r.Name], all = true, append(all, r)
	}
	if len(all) > maxReceivers {
		g.fail(n, "have one of them pass messages on", "notify has more than %d receivers", maxReceivers)
	}
	return all
}

func (g *grants) receiver(n *node) *Receiver {
	keys := []string{Webhook, Slack, Command, "name", "on", "only", "include", "after", "remind", "warn", "timeout"}
	if n.get(Command) != nil {
		keys = append(keys, "env")
	} else if n.get(Slack) == nil {
		keys = append(keys, "secret", "headers")
	}
	if !g.object(n, keys...) {
		return nil
	}
	target := g.oneKey(n, Webhook, Slack, Command)
	if target == nil {
		return nil
	}
	r := &Receiver{Kind: target.name, Name: g.text(n.get("name")), Secret: g.reference(n.get("secret")), Dir: g.dir(),
		Headers: g.settings(n.get("headers")), Env: g.settings(n.get("env")), Timeout: cmp.Or(g.period(n.get("timeout")), 15*time.Second),
		On: g.choices(n.get("on"), OnRequest, OnAnswer, OnEnd, OnExpiry), Include: g.choices(n.get("include"), WithPurpose, WithReasons, WithQuestion, WithArgs),
		After: g.period(n.get("after")), Warn: cmp.Or(g.period(n.get("warn")), time.Hour)}
	if r.ID = r.Name; r.Name != "" && !identifier.MatchString(r.Name) {
		g.wrong(n.get("name"), "up to 64 letters, digits, _ and -", "on-call")
	}
	if r.Timeout > maxReceiverTimeout {
		g.wrong(n.get("timeout"), "at most "+value.FormatDuration(maxReceiverTimeout), "15s")
	}
	if r.Kind == Command {
		r.Command = g.argv(target)
	} else {
		r.URL = g.address(target)
	}
	remind := n.get("remind")
	if remind.isMap() && g.object(remind, "every!", "times") {
		remind, r.Reminders = remind.get("every"), g.count(remind.get("times"), 1, 10_000)
	}
	r.Remind = g.period(remind)
	g.filters(r, n.get("only"))
	g.topics(r, n)
	return r
}

// topics gives `on` its default, and refuses a key that would do nothing.
func (g *grants) topics(r *Receiver, n *node) {
	switch {
	case n.get("on") != nil && r.On == nil:
		g.fail(n.get("on"), "name some events, or remove the receiver", "on is empty")
	case r.On == nil && r.After > 0:
		r.On = []string{OnRequest, OnAnswer}
	case r.On == nil:
		r.On = []string{OnRequest, OnAnswer, OnEnd, OnExpiry}
	}
	for key, topic := range map[string]string{"after": OnRequest, "remind": OnRequest, "warn": OnExpiry} {
		if n.get(key) != nil && !slices.Contains(r.On, topic) {
			g.fail(n.get(key), "add "+topic+" to on", "%s does nothing, since this receiver is not told of any %s", key, topic)
		}
	}
}

func (g *grants) filters(r *Receiver, only *node) {
	if !g.object(only, "kind", "op", "state", "issuer") {
		return
	}
	r.Kinds = g.choices(only.get("kind"), entry.Approval, entry.AskWidening, entry.Renewal, entry.Question, entry.InDoubt, entry.AskNotice)
	r.States = g.choices(only.get("state"), tree.Done, tree.Failed, tree.Cancelled, tree.Revoked)
	r.Ops, r.Issuers = g.texts(only.get("op")), g.texts(only.get("issuer"))
	for _, op := range r.Ops {
		if _, err := path.Match(op, ""); err != nil || op != "*" && !strings.Contains(op, ".") {
			g.wrong(only.get("op"), "operations, or globs of them", `[bank.transfer, "erp.*"]`)
		}
	}
}

func (g *grants) argv(n *node) (argv []string) {
	for _, word := range g.list(n) {
		if argv = append(argv, g.setting(word)); strings.Contains(argv[len(argv)-1], "credential://") {
			g.fail(word, "pass it in env", "a credential cannot go in a command's arguments, which other accounts can read")
		}
	}
	if list, isList := n.v.([]any); isList && (len(list) == 0 || argv[0] == "") {
		g.wrong(n, "a program and its arguments", "[./page-me, --urgent]")
	} else if isList && filepath.Base(argv[0]) != argv[0] {
		argv[0] = constraint.Absolute(g.dir(), argv[0])
	}
	return argv
}
