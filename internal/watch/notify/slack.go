package notify

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"behest/internal/kernel/value"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// A message stays under the 4,000 characters past which Slack splits it, which could cut a quotation open.
const (
	maxQuote   = 400
	maxReasons = 2
)

var (
	escapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", `\u0060`, "@", "[at]", "://", "[:]//")
	// A chat finds links by itself, even in code: after a scheme, and in a bare domain.
	scheme = regexp.MustCompile(`(?i)\b(mailto|tel|sms|slack|https?):`)
	domain = regexp.MustCompile(`([.。．｡])(\pL)`)
)

// quote shows another's text as one line of code, in which nothing is a mention, a link or markup.
func quote(text string) string {
	var visible strings.Builder
	for _, r := range text {
		if visible.Len() > maxQuote {
			break
		}
		if unicode.IsGraphic(r) && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector) {
			visible.WriteRune(r)
		} else {
			fmt.Fprintf(&visible, `\u%04x`, r)
		}
	}
	safe := domain.ReplaceAllString(scheme.ReplaceAllString(visible.String(), "$1[:]"), "[$1]$2")
	safe = strings.ReplaceAll(escapes.Replace(safe), "](", "] (")
	if len(safe) > maxQuote {
		safe = strings.ToValidUTF8(safe[:maxQuote], "") + "…"
	}
	return "`" + safe + "`"
}

// quoteOp keeps the dot after the connector, whose name is the operator's own.
func quoteOp(op string) string { return strings.Replace(quote(op), "[.]", ".", 1) }

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// kinds names each kind of request.
var kinds = map[string]string{
	string(entry.AskApproval): "Approval",
	string(entry.AskWidening): "Request for a wider grant",
	string(entry.AskRenewal):  "Renewal",
	string(entry.AskChanges):  "Changes to review",
	string(entry.AskNotice):   "Notice for the owners",
	string(entry.AskQuestion): "Question",
	string(entry.AskInDoubt):  "Call in doubt",
	"":                        "Request",
}

func headline(e *Event) string {
	d := e.Data
	request := kinds[d.Kind]
	if d.Op != "" {
		request += " for " + quoteOp(d.Op)
	} else if d.Step != "" {
		request += " at " + quote(d.Step)
	}
	switch {
	case e.Type == Test:
		return "This is a test from Behest"
	case e.Type == DiskFull:
		return "The server's disk is full, so Behest takes no new calls or runs"
	case e.Type == DiskFreed:
		return "The server's disk has room again"
	case e.Type == Ended:
		return "A run ended: " + d.State
	case e.Type == Expiring:
		return fmt.Sprintf("Permits expire at %s: %s", stamp(d.ExpiresAt), quote(strings.Join(d.Permits, ", ")))
	case e.Type == Opened && d.State == string(tree.RequestOpen):
		return request + " is waiting"
	case e.Type == Opened:
		return request + " was asked, and no longer waits"
	case e.Type == Reminder || e.Type == Escalated:
		return request + " has been waiting since " + stamp(d.OpenedAt)
	case e.Type == Answered && d.State == string(tree.RequestOpen):
		return request + ": approved by " + quote(d.By) + ", and waits for another approver"
	case e.Type == Answered:
		return request + ": " + d.State + " by " + quote(d.By)
	}
	return request + ": " + d.State + " with no answer"
}

// words puts an event into Slack's markup. Its only link is Behest's own.
func words(e *Event) string {
	d := e.Data
	lines := []string{headline(e)}
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, label+": "+quote(text))
		}
	}
	if d.Run != "" {
		lines = append(lines, "Run `"+d.Run+"`, issued by "+quote(d.Issuer))
	}
	add("Purpose", d.Purpose)
	if len(d.Args) > 0 {
		add("Arguments", value.Text(d.Args))
	}
	for _, reason := range d.Reasons[:min(len(d.Reasons), maxReasons)] {
		add("Reason", reason)
	}
	add("Question", d.Question)
	add("The agent says", d.Claim)
	if d.State == string(tree.RequestOpen) {
		add("Needs", strings.Join(d.Needs, "; "))
		lines = append(lines, "Lapses at "+stamp(d.LapsesAt))
	}
	return strings.Join(append(lines, "<"+d.URL+"|Open in Behest>"), "\n")
}
