package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html/template"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
)

// functions are those of the templates.
var functions = template.FuncMap{
	"exact":     exact,
	"prose":     prose,
	"diff":      diff,
	"literal":   literal,
	"tricks":    tricks,
	"sentence":  sentence,
	"icon":      icon,
	"badge":     badge,
	"tone":      tone,
	"label":     label,
	"count":     count,
	"plural":    plural,
	"limits":    limits,
	"share":     share,
	"page":      wire.PageOf,
	"join":      strings.Join,
	"place":     place,
	"originOf":  func(class string) string { return origins[class] },
	"clock":     func(t time.Time) template.HTML { return timeTag(t, "clock", t.UTC().Format("15:04:05")) },
	"date":      func(t time.Time) template.HTML { return timeTag(t, "date", t.UTC().Format("2 Jan 2006, 15:04 UTC")) },
	"initial":   func(name string) string { return fmt.Sprintf("%.1s", strings.ToUpper(name)) },
	"decoded":   func(raw json.RawMessage) (any, error) { return value.Parse(raw) },
	"figure":    figure,
	"aboutKind": func(kind string) string { return kinds[kind] },
	"lower":     strings.ToLower,
	"list":      func(items ...any) []any { return items },
}

var origins = map[string]string{
	"person":     "A person wrote it, in the task, an input or an answer",
	"policy":     "The operator's file supplied it",
	"trusted":    "A field that no outsider can write",
	"model":      "A model or an agent wrote it",
	"external":   "It was read from outside, where anyone may have written it",
	"unsigned":   "A program that is not pinned wrote it",
	"credential": "It looks like a secret",
	"inferred":   "A model's claim, recalled from memory",
}

var kinds = map[string]string{
	"approval": "One exact call that its grant does not cover",
	"widening": "More permits or budget, for the rest of a run",
	"renewal":  "A permit or a run that has stopped",
	"question": "Something that only a person can say",
	"in_doubt": "A call whose outcome nobody knows",
	"changes":  "Changes to files that only a person applies",
}

// tones sorts every state by its colour. One that is not here is grey.
var tones = map[string][]string{
	"good": {
		"done", "active", "approved", "answered", "allow", "stopped", "passed", "same",
		"read", "right", "accepted", "up", "falling", "applied",
	},
	"busy": {"running", "in_flight", "compensating", "question", "reversible"},
	"warn": {
		"waiting", "open", "suspended", "expired", "ask", "not_checked", "approval", "renewal",
		"irreversible", "partial", "throttled", "rising", "held", "changes",
	},
	"bad": {"failed", "denied", "revoked", "deny", "invalid", "refused", "different", "wrong", "down", "stuck"},
	"odd": {"in_doubt", "widening", "notice"},
}

func tone(state any) string {
	for name, states := range tones {
		if slices.Contains(states, fmt.Sprint(state)) {
			return name
		}
	}
	return "plain"
}

// label puts a code such as in_doubt into words.
func label(code any) string {
	text := strings.NewReplacer("_", " ", "-", " ").Replace(fmt.Sprint(code))
	return capital(text)
}

func capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// prefixed is empty if text is.
func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func badge(state any) template.HTML {
	return template.HTML(`<span class="badge ` + tone(state) + `">` + template.HTMLEscapeString(label(state)) + `</span>`)
}

// sentence shows one of Behest's messages, which sets commands between backquotes.
func sentence(message string) template.HTML {
	// A message that begins with an id, an operation or an address keeps its case.
	if word, _, _ := strings.Cut(message, " "); !strings.ContainsAny(word, "_.,@") {
		message = capital(message)
	}
	var out template.HTML
	for i, part := range strings.Split(strings.TrimSuffix(message, ".")+".", "`") {
		if i%2 == 1 {
			out += "<code>" + exact(part) + "</code>"
		} else {
			out += exact(part)
		}
	}
	return out
}

func count(n any) string {
	whole, _ := strconv.ParseInt(fmt.Sprint(n), 10, 64)
	return humanize.Comma(whole)
}

func plural(n any, noun string) string {
	if count(n) != "1" {
		noun += "s"
	}
	return count(n) + " " + noun
}

// share is a part of a whole in per cent, for a bar.
func share(part, whole any) float64 {
	a, _ := strconv.ParseFloat(fmt.Sprint(part), 64)
	b, _ := strconv.ParseFloat(fmt.Sprint(whole), 64)
	if b <= 0 {
		return 0
	}
	return float64(int(1000*min(a/b, 1))) / 10
}

// place shortens FILE:LINE to the file's own name.
func place(line string) string { return line[strings.LastIndexAny(line, `/\`)+1:] }

func timeTag(t time.Time, class, words string) template.HTML {
	const format = `<time class="%s" datetime="%s" title="%s">%s</time>`
	t = t.UTC()
	return template.HTML(fmt.Sprintf(format, class, t.Format(time.RFC3339), t.Format("2006-01-02 15:04:05 UTC"), words))
}

func distance(t, now time.Time) string {
	switch d := now.Sub(t); {
	case d.Abs() < time.Minute && d > -time.Second:
		return "just now"
	case d < 0:
		return "in " + span(-d)
	default:
		return span(d) + " ago"
	}
}

// span gives a duration in its largest fitting unit.
func span(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < 90*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}

// limit is one thing that bounds a permit.
type limit struct{ Name, Words string }

func limits(p report.Permit) []limit {
	var all []limit
	for _, name := range slices.Sorted(maps.Keys(p.Args)) {
		if name != "*" {
			all = append(all, limit{Name: name, Words: p.Args[name]})
		}
	}
	add := func(name, words string) {
		if words != "" {
			all = append(all, limit{Name: name, Words: words})
		}
	}
	if all == nil {
		add("(arguments)", cmp.Or(p.Args["*"], "none"))
	} else {
		add("(others)", p.Args["*"])
	}
	add("(when)", p.When)
	add("(total)", p.Sum)
	add("(only via)", strings.Join(p.Via, " or "))
	add("(starts on)", p.StartsOn)
	add("(ends on)", p.EndsOn)
	if p.Ask {
		add("(asks)", "a person, each time")
	}
	return all
}
