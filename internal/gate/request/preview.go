package request

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"

	"behest/internal/auth/people"
	"behest/internal/auth/project"
	"behest/internal/gate/facts"
	"behest/internal/kernel/constraint"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/textdiff"
	"behest/internal/upstream"
)

// Preview is what an open request's call would change, and the wider answers that one person could give to it.
type Preview struct {
	// Diff compares a file with what the call would leave. Where the call changes a file and there is none, NoDiff says why.
	Diff, NoDiff string
	// Permit is what "for this run" would add, with the Free arguments left open. It is nil where none would help.
	Permit *grant.Permit
	Free   []string
	// Project is what the person could also keep that permit for.
	Project *project.Project
	// ClientLeft means that nobody waits for a bridged call, so only a permit would come of a yes.
	ClientLeft bool
}

// usuallyFree names the arguments that say how a file is read or what is put in it. Whoever allows
// such a call for good means the path. Of any other operation Behest cannot know which arguments matter.
var usuallyFree = map[string][]string{
	"files.read":  {"columns", "encoding", "format", "totals"},
	"files.list":  {"glob"},
	"files.write": {"bytes", "overwrite", "text", "value"},
}

// Preview looks at an open request for a person who may answer it.
func (in *Inbox) Preview(ctx context.Context, by people.Person, id string) (Preview, error) {
	a := &answering{inbox: in, by: by, set: in.upstreams.Current()}
	var preview Preview
	var op string
	var args map[string]any
	var mayRead bool
	err := a.update(ctx, id, func() error {
		effect := a.request.Effect
		if effect == nil || a.request.Kind != entry.AskApproval && a.request.Kind != entry.AskRenewal {
			return nil
		}
		op = effect.Op
		args = effect.Call().Args
		preview = a.offer(args)
		preview.ClientLeft = in.gate.ClientLeft(effect)
		if op != "files.write" && op != "files.delete" {
			return nil
		}
		var err error
		mayRead, err = mayReadFile(a.tx, a.set, by, effect, args["path"])
		return err
	})
	if err != nil {
		return Preview{}, err
	}
	switch {
	case op != "files.write" && op != "files.delete":
	case mayRead:
		preview.Diff, preview.NoDiff = in.compare(args)
	default:
		preview.NoDiff = "your role, or a rule, does not let you read the file"
	}
	return preview, nil
}

// offer gives the permit that would keep the held call from asking again, if there is one.
func (a *answering) offer(args map[string]any) Preview {
	op := a.request.Effect.Op
	name, _ := operation.Split(op)
	// A model never gets the same conversation twice.
	settings := a.set.Config.Connectors[name]
	isModel := settings != nil && settings.Model != nil
	if isModel || a.request.StillAsks(a.run, a.tx.Now) != "" {
		return Preview{}
	}
	free := usuallyFree[op]
	limitsMore := func(p *grant.Permit) bool { return slices.Contains(p.Ops, op) && limitsAny(p, free) }
	if slices.ContainsFunc(a.run.Link.Grant.Permits, limitsMore) {
		free = nil
	}
	offer := Preview{Permit: grant.Pin(op, args, free), Free: free}
	if len(value.Text(offer.Permit)) > project.MaxPermitSize {
		return Preview{}
	}
	if p, err := a.project(); err == nil {
		offer.Project = &p
	}
	return offer
}

// limitsAny reports whether a permit may care about the value of one of these arguments. Its author then meant more than the path.
func limitsAny(p *grant.Permit, names []string) bool {
	limited := func(name string) bool {
		c := p.Args.Find(name)
		return c != nil && !reflect.DeepEqual(*c, constraint.Constraint{Optional: c.Optional})
	}
	return p.When != nil || p.Sum != nil || slices.ContainsFunc(names, limited)
}

// mayReadFile reports whether a person's role and the rules would let them read a path without anyone's approval.
func mayReadFile(tx *ledger.Tx, set *upstream.Set, by people.Person, effect *tree.Effect, path any) (bool, error) {
	read := *set.Known("files.read")
	read.Effect = operation.Read
	c, err := facts.Case(tx, set, effect, &read)
	if err != nil {
		return false, err
	}
	if err := c.Involve(by.Name); err != nil {
		return false, err
	}
	question := decision.Question{
		Call:    decision.Call{Op: &read, Args: map[string]any{"path": path}, Origins: c.Call.Origins},
		Run:     c.Run,
		Policy:  c.Policy,
		Chain:   []*grant.Link{c.People[by.Name].Link},
		History: c.History,
		Now:     c.Now,
	}
	question.Run.Issuer = by.Name
	question.Run.Role = by.Role
	return decision.Decide(&question).Verdict == decision.Allow, nil
}

// compare gives a diff from a file to what a write or a delete with these arguments would leave, or else why there is none.
func (in *Inbox) compare(args map[string]any) (diff, whyNone string) {
	path, _ := args["path"].(string)
	if _, isBytes := args[operation.BytesField]; isBytes {
		return "", "the content is a bytes value"
	}
	before, err := in.readFile(path, textdiff.MaxSize+1)
	if errors.Is(err, fs.ErrNotExist) {
		return "", "there is no such file yet"
	}
	if err != nil {
		return "", err.Error()
	}
	newName := path
	after, written := contentOf(args)
	if !written {
		newName = textdiff.Absent
	}
	switch {
	case len(before) > textdiff.MaxSize || len(after) > textdiff.MaxSize:
		return "", fmt.Sprintf("a version is larger than %d MiB", textdiff.MaxSize>>20)
	case !textdiff.IsText(before) || !textdiff.IsText([]byte(after)):
		return "", "a version is binary"
	case string(before) == after && written:
		return "", "the file has this content already"
	}
	// The file may hold a credential, which no result of a read would show.
	return textdiff.Unified(path, newName, []byte(in.scrub(string(before))), []byte(after)), ""
}

// contentOf gives what files.write would put in the file.
func contentOf(args map[string]any) (content string, written bool) {
	if text, isText := args["text"].(string); isText {
		return text, true
	}
	v, hasValue := args["value"]
	if !hasValue {
		return "", false
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(v) // It was parsed from JSON.
	return text.String(), true
}
