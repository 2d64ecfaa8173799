package console

import (
	"slices"
	"strconv"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/auth/access"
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

// Earlier and Later are the offsets of the pages on either side, or -1.
func (p inboxPage) Earlier() int { return max(p.Offset-inboxSize, min(p.Offset, 1)-1) }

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
}

// Shown is the digest of all that an answer is to. A form carries it, and is refused for any other request.
func (r *request) Shown() string {
	shown := r.Request
	shown.ApprovedBy, shown.Purpose = nil, ""
	return value.Digest(value.Text(shown))
}

func (r *request) Open() bool { return r.State == tree.Open }

// Yes reports whether it takes a yes or a no.
func (r *request) Yes() bool {
	return r.Kind != entry.Question && r.Kind != entry.InDoubt && r.Kind != entry.AskNotice
}

// Missed reports whether a reason speaks of a field.
func (r *request) Missed(field string) bool {
	return slices.ContainsFunc(r.Reasons, func(reason report.Reason) bool { return strings.Contains(reason.Message, " "+field+" is ") })
}

// Weakest lists the origins by which to judge a value. Beside a model's or an outsider's, a trusted one would only mislead.
func (*request) Weakest(sources []report.Source) []report.Source {
	weak := slices.DeleteFunc(slices.Clone(sources), func(s report.Source) bool { return s.Class == "person" || s.Class == "policy" || s.Class == "trusted" })
	if len(weak) == 0 {
		return sources
	}
	return weak
}

// Claimant is whose words the claim is. Only an upstream asks a question about a call.
func (r *request) Claimant() string {
	if r.Kind == entry.Question && r.Effect != "" {
		return "upstream"
	}
	return "agent"
}

var doubtWords = map[string]string{gate.Happened: "The call is done.", gate.NotHappened: "The call failed. The task gets its charges back, and so do roles if you are an owner.",
	gate.Retry: "It is sent again. Unless it has an idempotency key, that is a new call, which is charged and may need approval.", gate.Unknown: "It stays in doubt, and its step stops."}

// Means says what a choice does.
func (r *request) Means(choice string) string {
	return map[bool]string{true: doubtWords[choice]}[r.Kind == entry.InDoubt]
}

func (c *console) inboxRoutes() {
	c.private("GET /{$}", showInbox)
	c.private("GET /requests/{id}", showInbox)
	c.private("POST /requests/{id}", answerRequest)
	c.private("GET /pulse", func(v *visit) error {
		p, err := v.pulse(v.query("run"))
		if err == nil {
			v.w.Header().Set("Content-Type", "application/json")
			_, _ = v.w.Write([]byte(value.Text(p)))
		}
		return err
	})
}

func (v *visit) request(id string) (*request, error) {
	d, err := ask[report.RequestDetail](v, at("GET /requests/%s", id), nil)
	return &request{d, access.May(v.person, access.Govern, d.Issuer)}, err
}

func showInbox(v *visit) (err error) {
	id := v.r.PathValue("id")
	page := inboxPage{Chosen: id != ""}
	page.Inbox, err = ask[wire.Inbox](v, at("GET /inbox?limit=%s&offset=%s&around=%s", strconv.Itoa(inboxSize), strconv.FormatInt(v.number("offset"), 10), id), nil)
	if err == nil && id == "" && len(page.Requests) > 0 {
		id = page.Requests[0].ID
	}
	if err == nil && id != "" {
		page.Request, err = v.request(id)
	}
	// The oldest request may be in a tree that was altered, which must not close the whole inbox.
	for i := 1; err != nil && !page.Chosen && i < len(page.Requests); i++ {
		id = page.Requests[i].ID
		page.Request, err = v.request(id)
	}
	if err != nil {
		return err
	}
	v.inbox = &page.Inbox
	for _, other := range page.Requests {
		if later := other.OpenedAt.After(page.Request.OpenedAt); other.ID != id && (later || page.Next == "") {
			if page.Next = other.ID; later {
				break
			}
		}
	}
	return v.show("inbox", "Inbox", page)
}

// answerRequest leads back to the same request, with what came of it. Leading on would put the next one's button under a double click.
func answerRequest(v *visit) error {
	r, err := v.request(v.r.PathValue("id"))
	if err != nil {
		return err
	}
	verb := v.field("verdict")
	body, err := v.answerTo(r, verb)
	if v.field("shown") != r.Shown() {
		err = problem.Conflict.Errorf("that form was not for the request as it is shown here, so nothing was done")
	}
	if err == nil {
		_, err = ask[wire.Answered](v, at("POST /requests/%s/%s", r.ID, verb), body)
	}
	if err != nil {
		return v.again(err, showInbox)
	}
	return v.redirect(wire.PageOf(r.ID))
}

func (v *visit) answerTo(r *request, verb string) (body any, err error) {
	note := wire.Note{Note: v.field("note")}
	switch verb {
	case entry.Deny:
		return note, nil
	case entry.Reply:
		return v.reply(r, note)
	case entry.Approve:
		approval := wire.Approval{Note: note, Always: v.field("always") != "", For: strings.TrimSpace(v.field("for"))}
		names := r.Arguments()
		for _, place := range v.r.PostForm["free"] {
			if name, ok := chosen(names, place); ok {
				approval.Free = append(approval.Free, name)
			}
		}
		if approval.Times, err = v.times(); !approval.Always && r.Kind != entry.AskWidening && (approval.Free != nil || approval.Times > 0 || approval.For != "") {
			err = problem.Usage.Errorf("those limits are for an added permit; tick “Also permit this call again”, or clear them")
		}
		return approval, err
	}
	return nil, problem.Usage.Errorf("choose approve or deny")
}
