package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/value"
	"behest/internal/load/permit"
	"behest/internal/load/syntax"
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
	OnDisk    = "disk"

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
	// After is how long a request must have waited. Remind is the time between reminders,
	// of which there are at most Reminders unless that is zero.
	After, Remind time.Duration
	Reminders     int
	// Warn is how long before an expiry it is told.
	Warn time.Duration
}

func (r *reader) receivers(n *syntax.Node) []*Receiver {
	var all []*Receiver
	ofKind := map[string]int{}
	atPlace := map[string]int{}
	taken := map[string]bool{}
	for _, item := range r.Several(n) {
		to := r.receiver(item)
		if to == nil {
			continue
		}
		ofKind[to.Kind]++
		to.ID = to.Name
		if to.Name == "" {
			place := value.Digest(value.Text([]any{to.Kind, to.URL, to.Command}))
			atPlace[place]++
			to.ID = fmt.Sprintf("%s %d", place, atPlace[place])
			to.Name = strings.TrimSuffix(fmt.Sprintf("%s-%d", to.Kind, ofKind[to.Kind]), "-1")
		}
		if taken[to.Name] {
			r.Fail(item, "give each a name of its own", "two receivers are named %q", to.Name)
		}
		taken[to.Name] = true
		all = append(all, to)
	}
	if len(all) > maxReceivers {
		r.Fail(n, "have one of them pass messages on", "notify has more than %d receivers", maxReceivers)
	}
	return all
}

func (r *reader) receiver(n *syntax.Node) *Receiver {
	keys := []string{Webhook, Slack, Command, "name", "on", "only", "include", "after", "remind", "warn", "timeout"}
	if n.Has(Command) {
		keys = append(keys, "env")
	} else if !n.Has(Slack) {
		keys = append(keys, "secret", "headers")
	}
	if !r.Object(n, keys...) {
		return nil
	}
	target := r.OneKey(n, Webhook, Slack, Command)
	if target == nil {
		return nil
	}
	to := &Receiver{
		Kind:    target.Name,
		Name:    r.Text(n.Get("name")),
		Secret:  r.credential(n.Get("secret")),
		Dir:     r.Dir(),
		Headers: r.settings(n.Get("headers")),
		Env:     r.settings(n.Get("env")),
		Timeout: cmp.Or(r.Period(n.Get("timeout")), 15*time.Second),
		On:      r.Choices(n.Get("on"), OnRequest, OnAnswer, OnEnd, OnExpiry, OnDisk),
		Include: r.Choices(n.Get("include"), WithPurpose, WithReasons, WithQuestion, WithArgs),
		After:   r.Period(n.Get("after")),
		Warn:    cmp.Or(r.Period(n.Get("warn")), time.Hour),
	}
	if to.Name != "" && !syntax.IsIdentifier(to.Name) {
		r.Wrong(n.Get("name"), "up to 64 letters, digits, _ and -", "on-call")
	}
	if to.Timeout > maxReceiverTimeout {
		r.Wrong(n.Get("timeout"), "at most "+value.FormatDuration(maxReceiverTimeout), "15s")
	}
	if to.Kind == Command {
		to.Command = r.argv(target)
	} else {
		to.URL = r.address(target)
	}
	remind := n.Get("remind")
	if remind.IsMap() {
		r.Object(remind, "every!", "times")
		to.Reminders = r.Count(remind.Get("times"), 1, 10_000)
		remind = remind.Get("every")
	}
	to.Remind = r.Period(remind)
	r.filters(to, n.Get("only"))
	r.topics(to, n)
	return to
}

// topics gives `on` its default, and refuses a key that would do nothing.
func (r *reader) topics(to *Receiver, n *syntax.Node) {
	switch {
	case n.Has("on") && to.On == nil:
		r.Fail(n.Get("on"), "name some events, or remove the receiver", "on is empty")
	case to.On == nil && to.After > 0:
		to.On = []string{OnRequest, OnAnswer}
	case to.On == nil:
		to.On = []string{OnRequest, OnAnswer, OnEnd, OnExpiry, OnDisk}
	}
	for key, topic := range map[string]string{"after": OnRequest, "remind": OnRequest, "warn": OnExpiry} {
		if n.Has(key) && !slices.Contains(to.On, topic) {
			r.Fail(n.Get(key), "add "+topic+" to on", "%s does nothing, since this receiver is not told of any %s", key, topic)
		}
	}
}

func (r *reader) filters(to *Receiver, only *syntax.Node) {
	if !r.Object(only, "kind", "op", "state", "issuer") {
		return
	}
	to.Kinds = r.Choices(only.Get("kind"), string(entry.AskApproval), string(entry.AskWidening), string(entry.AskRenewal), string(entry.AskQuestion), string(entry.AskInDoubt), string(entry.AskNotice), string(entry.AskChanges))
	to.States = r.Choices(only.Get("state"), string(tree.RunDone), string(tree.RunFailed), string(tree.RunCancelled), string(tree.RunRevoked))
	to.Ops = r.Texts(only.Get("op"))
	to.Issuers = r.Texts(only.Get("issuer"))
	for _, op := range to.Ops {
		if !permit.IsOperationGlob(op) {
			r.Wrong(only.Get("op"), "operations, or globs of them", `[bank.transfer, "erp.*"]`)
		}
	}
}

func (r *reader) argv(n *syntax.Node) []string {
	var argv []string
	for _, item := range r.List(n) {
		word := r.Scalar(item)
		if holdsCredential(word) {
			r.Fail(item, "pass it in env", "a credential cannot go in a command's arguments, which other accounts can read")
		}
		argv = append(argv, word)
	}
	switch {
	case !n.IsList():
	case len(argv) == 0 || argv[0] == "":
		r.Wrong(n, "a program and its arguments", "[./page-me, --urgent]")
	default:
		argv[0] = r.program(argv[0])
	}
	return argv
}
