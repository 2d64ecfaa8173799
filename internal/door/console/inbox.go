package console

import (
	"cmp"
	"slices"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/auth/access"
	"behest/internal/door/api/client"
	"behest/internal/door/api/wire"
	"behest/internal/gate"
	"behest/internal/kernel/value"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

const inboxSize = 100

type inboxPage struct {
	wire.Inbox
	Request *request
	// Chosen means that the address names the request. Next is the one to answer after it.
	Chosen bool
	Next   string
}

// Earlier is the offset of the page before this one, or -1.
func (p inboxPage) Earlier() int {
	if p.Offset == 0 {
		return -1
	}
	return max(p.Offset-inboxSize, 0)
}

// Later is the offset of the page after this one, or -1.
func (p inboxPage) Later() int {
	if end := p.Offset + len(p.Requests); end < p.Open {
		return end
	}
	return -1
}

// request is one as it is shown.
type request struct {
	report.RequestDetail
	// Governed means that the reader may open its run.
	Governed bool
	// Diffs is set in an open request of kind changes.
	Diffs *changesPage
}

// Shown is the digest of all that an answer is to. A form carries it, and is refused for any other request.
func (r *request) Shown() string {
	shown := r.Request
	shown.ApprovedBy = nil
	shown.Purpose = ""
	return value.Digest(value.Text(shown))
}

func (r *request) Open() bool { return r.State == string(tree.RequestOpen) }

// Yes reports whether it takes a yes or a no.
func (r *request) Yes() bool {
	return r.Kind != string(entry.AskQuestion) && r.Kind != string(entry.AskInDoubt) && r.Kind != string(entry.AskNotice)
}

// Missed reports whether a reason speaks of a field.
func (r *request) Missed(field string) bool {
	return slices.ContainsFunc(r.Reasons, func(reason report.Reason) bool { return strings.Contains(reason.Message, " "+field+" is ") })
}

// Weakest lists the origins by which to judge a value. Beside a model's or an outsider's, a trusted one would only mislead.
func (*request) Weakest(sources []report.Source) []report.Source {
	weak := slices.DeleteFunc(slices.Clone(sources), func(s report.Source) bool {
		return s.Class == "person" || s.Class == "policy" || s.Class == "trusted"
	})
	if len(weak) == 0 {
		return sources
	}
	return weak
}

// Claimant is whose words the claim is. Only an upstream asks a question about a call.
func (r *request) Claimant() string {
	if r.Kind == string(entry.AskQuestion) && r.Effect != "" {
		return "upstream"
	}
	return "agent"
}

var doubtWords = map[string]string{
	gate.Happened:    "The call is done.",
	gate.NotHappened: "The call failed. The task gets its charges back, and so do roles if you are an owner.",
	gate.Retry:       "It is sent again. Unless it has an idempotency key, that is a new call, which is charged and may need approval.",
	gate.Unknown:     "It stays in doubt, and its step stops.",
}

// Means says what a choice does, for a call in doubt.
func (r *request) Means(choice string) string {
	if r.Kind != string(entry.AskInDoubt) {
		return ""
	}
	return doubtWords[choice]
}

func (c *console) inboxRoutes() {
	c.private("GET /{$}", showInbox)
	c.private("GET /requests/{id}", showInbox)
	c.private("POST /requests/{id}", answerRequest)
	c.private("GET /pulse", servePulse)
}

func (v *visit) request(id string) (*request, error) {
	detail, err := v.api.Request(id)
	if err != nil {
		return nil, err
	}
	return &request{RequestDetail: detail, Governed: access.May(v.person, access.Govern, detail.Issuer)}, nil
}

func showInbox(v *visit) error {
	id := v.r.PathValue("id")
	inbox, err := v.api.Inbox(client.InboxQuery{Limit: inboxSize, Offset: v.number("offset"), Around: id})
	if err != nil {
		return err
	}
	page := inboxPage{Inbox: inbox, Chosen: id != ""}
	if page.Chosen {
		page.Request, err = v.request(id)
	} else {
		page.Request, err = v.oldestReadable(inbox)
	}
	if err != nil {
		return err
	}
	v.addChanges(page.Request)
	page.Next = nextRequest(inbox, page.Request)
	v.inbox = &inbox
	return v.show("inbox", "Inbox", page)
}

// oldestReadable passes over requests in trees that were altered, which must not close the whole inbox. It gives nil for an empty one.
func (v *visit) oldestReadable(inbox wire.Inbox) (*request, error) {
	var lastErr error
	for _, row := range inbox.Requests {
		r, err := v.request(row.ID)
		if err == nil {
			return r, nil
		}
		lastErr = err
	}
	return nil, lastErr
}

// nextRequest names the first that was opened after the one shown, or else the oldest other one.
func nextRequest(inbox wire.Inbox, shown *request) string {
	oldest := ""
	for _, other := range inbox.Requests {
		if other.ID == shown.ID {
			continue
		}
		if other.OpenedAt.After(shown.OpenedAt) {
			return other.ID
		}
		oldest = cmp.Or(oldest, other.ID)
	}
	return oldest
}

// answerRequest leads back to the same request, with what came of it. Leading on would put the next one's button under a double click.
func answerRequest(v *visit) error {
	r, err := v.request(v.r.PathValue("id"))
	if err != nil {
		return err
	}
	if err := v.sendAnswer(r); err != nil {
		return v.showRefused(err, showInbox)
	}
	return v.redirect(wire.PageOf(r.ID))
}

func (v *visit) sendAnswer(r *request) error {
	if v.field("shown") != r.Shown() {
		return problem.Conflict.Errorf("that form was not for the request as it is shown here, so nothing was done")
	}
	switch v.field("verdict") {
	case "deny":
		_, err := v.api.Deny(r.ID, v.note())
		return err
	case "answer":
		answer, err := v.readAnswer(r)
		if err != nil {
			return err
		}
		_, err = v.api.Answer(r.ID, answer)
		return err
	case "approve":
		approval, err := v.readApproval(r)
		if err != nil {
			return err
		}
		_, err = v.api.Approve(r.ID, approval)
		return err
	}
	return problem.Usage.Errorf("choose approve or deny")
}
