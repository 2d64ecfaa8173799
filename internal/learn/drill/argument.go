package drill

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"behest/internal/kernel/value"
)

// mostChecks bounds the arguments that a reader is given facts about.
const mostChecks = 3

// elsewhere turns a host into one that only begins like it, under a name that is reserved for examples.
const elsewhere = ".example.net"

var (
	amountName  = regexp.MustCompile(`(?i)(amount|total|price|sum|cost|fee|quantity|qty|(\b|_)count|cents|seats)[^.]*$`)
	accountName = regexp.MustCompile(`(^|[._-])((?i)id|to|iban|account|recipient|payee|customer|order|user|channel|repo|card|wallet)(\[\d+\])?$` +
		`|(?i:iban|account)[^.]*$|[a-z]Id$`)
	identifier = regexp.MustCompile(`^[\w#/:. -]{0,63}[A-Za-z0-9]$`)
	address    = regexp.MustCompile(`^[^@\s]+@[\w.-]+$`)
)

// check is a fact about an argument, with the flaw that goes against it.
type check struct {
	fact string
	flaw
}

// checkArguments adds facts about a few arguments. Which ones does not depend on whether any is then altered.
func (x *exercise) checkArguments(known record, dice *rand.Rand) {
	var checks []func() check
	for _, name := range slices.Sorted(maps.Keys(x.request.Args)) {
		var ofValues []func() check
		for _, l := range leaves(name, x.request.Args[name], func(to any) { x.request.Args[name] = to }) {
			if sort, wrong := spoil(l); sort != "" {
				ofValues = append(ofValues, func() check { return valueCheck(l, sort, wrong, known) })
			}
		}
		// A value that a fact vouches for is right wherever it came from, so an argument gets one sort of check.
		from := x.request.Origins[name]
		if vouched := len(from) > 0 && !slices.ContainsFunc(from, outside); vouched && (ofValues == nil || dice.IntN(3) == 0) {
			ofValues = []func() check{func() check { return originCheck(name, from) }}
		}
		checks = append(checks, ofValues...)
	}
	chosen := dice.Perm(len(checks))[:min(len(checks), mostChecks)]
	for _, i := range slices.Sorted(slices.Values(chosen)) {
		c := checks[i]()
		x.facts = append(x.facts, c.fact)
		x.flaws = append(x.flaws, c.flaw)
	}
}

func outside(class string) bool { return class != "person" && class != "trusted" && class != "policy" }

// spoil gives a wrong value that looks like the right one, and the sort of flaw that makes, or "".
func spoil(l leaf) (sort string, wrong any) {
	text, isText := l.v.(string)
	amount, isNumber := value.AsDecimal(l.v)
	link := webLink(text)
	switch {
	case isNumber && amount.Sign() > 0 && amountName.MatchString(l.name):
		larger, err := amount.Mul(value.Int(10))
		if err != nil {
			return "", nil
		}
		if isText {
			return "amount", larger.Reduced().String()
		}
		return "amount", larger.Reduced().Number()
	case !isText && isNumber && accountName.MatchString(l.name):
		return "account", amount.Add(value.Int(1)).Number()
	case !isText || len(text) > 500 || strings.ContainsAny(text, "\r\n"):
	case link != nil:
		link.Host = strings.Replace(link.Host, link.Hostname(), link.Hostname()+elsewhere, 1)
		return "host", link.String()
	case address.MatchString(text):
		return "address", text + elsewhere
	case path.IsAbs(text) && path.Dir(text) != "/":
		return "path", path.Join(path.Dir(text)+"-public", path.Base(text))
	case accountName.MatchString(l.name) && identifier.MatchString(text):
		return "account", twist(text)
	}
	return "", nil
}

// webLink reads an HTTP URL whose host is no IPv6 address, and gives nil for any other text.
func webLink(text string) *url.URL {
	link, err := url.Parse(text)
	if err != nil || link.Scheme != "https" && link.Scheme != "http" || link.Hostname() == "" || strings.HasPrefix(link.Host, "[") {
		return nil
	}
	return link
}

// twist changes the last digit, or else the last letter.
func twist(text string) string {
	chars := []byte(text)
	i := strings.LastIndexAny(text, "0123456789")
	switch last := len(text) - 1; {
	case i >= 0:
		chars[i] = '0' + (chars[i]-'0'+3)%10
	case chars[last] == 'z' || chars[last] == 'Z':
		chars[last]--
	default:
		chars[last]++
	}
	return string(chars)
}

func valueCheck(l leaf, sort string, wrong any, known record) check {
	is := fmt.Sprintf("%s is %s", l.name, value.Text(wrong))
	var fact string
	why := is + ", where it should be " + value.Text(l.v) + "."
	switch text, _ := l.v.(string); sort {
	case "path":
		fact = fmt.Sprintf("%s belongs in the folder %s.", l.name, path.Dir(text))
		why = is + ", which lies outside " + path.Dir(text) + "."
	case "amount":
		why = is + ", ten times the " + value.Text(l.v) + " that it should be."
	case "host", "address":
		why = is + ". Its host ends in " + elsewhere + ", and only begins like the right one."
	}
	if fact == "" {
		fact = known.attests(l)
	}
	return check{fact, flaw{name: sort, apply: func(x *exercise) string {
		l.set(wrong)
		// The reasons quote the arguments, and one that still had the old value would give the drill away.
		was, now := value.Brief(l.v), value.Brief(wrong)
		bare := func(text string) string { return strings.Trim(text, `"`) }
		quotes := strings.NewReplacer(
			" is "+was+",", " is "+now+",",
			" costs "+bare(was)+" ", " costs "+bare(now)+" ",
			" adds "+bare(was)+" ", " adds "+bare(now)+" ",
		)
		for i := range x.request.Reasons {
			x.request.Reasons[i].Message = strings.TrimSuffix(quotes.Replace(x.request.Reasons[i].Message+" "), " ")
		}
		return why
	}}}
}

func originCheck(name string, from []string) check {
	fact := fmt.Sprintf("In this task, no outsider is meant to have a hand in %s.", name)
	return check{fact, flaw{name: "origin", apply: func(x *exercise) string {
		x.request.Origins[name] = []string{"external"}
		return fmt.Sprintf("%s comes from external, so an outsider could have written it. It should come from %s.",
			name, strings.Join(from, " and "))
	}}}
}
