package syntax

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"behest/internal/kernel/value"
)

// A misreading is valid YAML that means something else than it seems to, such as `when: ! x`, which is `when: x`.
type misreading struct {
	line       int
	cause, fix string
	// inProse means that it is in text for people, on which no call depends.
	inProse bool
}

// Scrutiny says which misreadings a reader refuses. A home may hold files that an earlier release took with some in them.
type Scrutiny int

const (
	// RefuseAll is for a file that someone hands in.
	RefuseAll Scrutiny = iota
	// RefuseDecisive is for a stored file that is to decide new calls. It lets a misreading in prose pass.
	RefuseDecisive
	// RefuseNone reads a file as it was read when it was stored.
	RefuseNone
)

func (s Scrutiny) refuses(m misreading) bool {
	return s == RefuseAll || s == RefuseDecisive && !m.inProse
}

// Misread lists the places where a stored YAML file decides something else than it seems to.
func Misread(path string, text []byte) Problems {
	r := NewReader(Options{Path: path, Scrutiny: RefuseDecisive})
	r.Parse(text)
	return r.Problems().Tidy()
}

// proofreader finds the misreadings in one document.
type proofreader struct {
	source
	aliased map[*yaml.Node]bool
	found   []misreading
}

// proofread lists the misreadings in a document that was parsed from text. JSON has none.
func proofread(text string, root *yaml.Node) []misreading {
	if json.Valid([]byte(text)) {
		return nil
	}
	p := &proofreader{source: newSource(text), aliased: map[*yaml.Node]bool{}}
	for _, line := range p.brokenComments {
		p.found = append(p.found, misreading{line: line, fix: "delete it, or begin a new line there",
			cause: "an invisible line separator ends the comment on this line, so what follows it counts"})
	}
	p.noteAliases(root)
	p.walk(root, place{})
	return p.found
}

func (p *proofreader) noteAliases(y *yaml.Node) {
	if y.Kind == yaml.AliasNode {
		p.aliased[y.Alias] = true
	}
	for _, inner := range y.Content {
		p.noteAliases(inner)
	}
}

// place is where a value stands.
type place struct {
	// key is the nearest one above it, and section the one at the top of the file.
	key, section string
	inList       bool
}

func (at place) isProse() bool {
	return at.section == "purpose" || at.key == "expires_why" || at.section == "policy" && at.key == "why" ||
		at.section == "input" && at.key == "description"
}

func (p *proofreader) note(y *yaml.Node, at place, fix, format string, args ...any) {
	p.found = append(p.found, misreading{line: y.Line, cause: fmt.Sprintf(format, args...), fix: fix, inProse: at.isProse()})
}

func (p *proofreader) walk(y *yaml.Node, at place) {
	if p.hasBareTag(y) {
		p.note(y, at, `put the whole value in quotes, as in "!has(args.cc)"`,
			`YAML drops a ! at the start of a value, so it would not mean "not"`)
		return
	}
	switch y.Kind {
	case yaml.ScalarNode:
		p.scalar(y, at)
	case yaml.SequenceNode:
		p.list(y, at)
	case yaml.MappingNode:
		p.mapping(y, at)
	default:
	}
}

// hasBareTag looks at the text, since the parser keeps no trace of a tag that is only a !.
func (p *proofreader) hasBareTag(y *yaml.Node) bool {
	if y.Kind == yaml.AliasNode {
		return false
	}
	text := p.from(y)
	if y.Anchor != "" {
		text = skipBlanks(strings.TrimPrefix(text, "&"+y.Anchor))
	}
	return strings.HasPrefix(text, "!")
}

func (p *proofreader) mapping(y *yaml.Node, at place) {
	for i := 0; i < len(y.Content); i += 2 {
		key, field := y.Content[i], y.Content[i+1]
		switch {
		case p.hasBareTag(key):
			p.walk(key, at)
		case isFlow(y) && isPlain(key) && isEmpty(field) && !strings.HasPrefix(skipBlanks(p.after(key)), ":"):
			p.keyAlone(key, at)
		case isPlain(key) && (strings.Contains(key.Value, " ? ") || strings.Count(key.Value, "${{") > strings.Count(key.Value, "}}")):
			p.note(key, at, "put the whole expression in quotes",
				"the colon after %s makes it a key, and cuts the expression in two", value.Brief(key.Value))
		case isPlain(key) && hasOddSpace(key.Value):
			p.note(key, at, "replace it with a plain space", "a no-break space is part of the key %s", value.Brief(key.Value))
		}
		inner := place{key: key.Value, section: at.section}
		if inner.section == "" {
			inner.section = key.Value
		}
		p.walk(field, inner)
	}
}

// keyAlone explains a key with no colon between braces, which is what is left of a value that a comma has cut.
func (p *proofreader) keyAlone(key *yaml.Node, at place) {
	switch {
	case strings.Contains(key.Value, ":"):
		p.note(key, at, "put a space after the colon", "%s is read as one key with no value", value.Brief(key.Value))
	case decimalSyntax.MatchString(key.Value):
		p.note(key, at, "write a number like 1000 or 12.50, or put text in quotes", "the comma before %s ends the value", key.Value)
	default:
		p.note(key, at, "put a value that holds a comma in quotes, or give this key a value",
			"%s is read as a key with no value, since a comma ends a value between { }", value.Brief(key.Value))
	}
}

var numberTail = regexp.MustCompile(`^,\d{2,3}\b`)

func (p *proofreader) list(y *yaml.Node, at place) {
	at.inList = true
	// [10,20] is two numbers. In [1,500, 2,500] the spaces say that some commas are not meant to separate.
	spaced := slices.ContainsFunc(y.Content, func(item *yaml.Node) bool { return strings.HasPrefix(p.after(item), ", ") })
	for _, item := range y.Content {
		after := p.after(item)
		cut := isFlow(y) && isPlain(item) && strings.HasPrefix(after, ",")
		switch {
		case cut && spaced && decimalSyntax.MatchString(item.Value) && numberTail.MatchString(after):
			p.note(item, at, "write one number like 1500 or 12.50, or put a space after the comma",
				"%s%s is read as two numbers", item.Value, numberTail.FindString(after))
		case cut && strings.Count(item.Value, "(") > strings.Count(item.Value, ")"):
			p.note(item, at, "put the whole item in quotes", "the comma after %s ends the item", value.Brief(item.Value))
		}
		p.walk(item, at)
	}
}

var (
	foldedComment = regexp.MustCompile(`\s//\s[^\n]*(&&|\|\|)`)
	// strayEscape finds a Windows path, or a regular expression's \b, between double quotes.
	strayEscape = regexp.MustCompile(`^"(?:[C-H]:\\[^\\ux"]|(?:[^"\\]|\\[^b])*\\b)`)
	curlyQuoted = regexp.MustCompile(`^[“„‘‚][^“”‘’]*[”“’‘]$`)
	nextItem    = regexp.MustCompile(`^\s*- `)
)

func (p *proofreader) scalar(y *yaml.Node, at place) {
	manyLines := len(p.restOfLine(y)) < len(y.Value)
	switch {
	case y.Style&yaml.LiteralStyle == 0 && manyLines && foldedComment.MatchString(y.Value):
		p.note(y, at, "begin the value with |, which keeps its lines",
			"YAML joins these lines into one, so the // comment would hide the rest of the expression")
	case y.Style&yaml.DoubleQuotedStyle != 0 && strayEscape.MatchString(p.from(y)):
		p.note(y, at, "use single quotes, or write each backslash twice",
			"between double quotes a backslash makes a control character, so this is %s", value.Brief(y.Value))
	case !isPlain(y):
	case y.Anchor != "" && !p.aliased[y] && isTextOrEmpty(y.Value):
		p.note(y, at, "put the whole value in quotes, or remove the anchor",
			"&%s is read as an anchor, which no alias uses, and is not part of the value", y.Anchor)
	case manyLines && at.inList && nextItem.MatchString(p.line(y.Line+1)):
		p.note(y, at, "indent each - of the list alike", "the item on the next line is joined to this one, as %s", value.Brief(y.Value))
	case curlyQuoted.MatchString(y.Value):
		p.note(y, at, "use straight quotes", "the curly quotes in %s are part of the value", y.Value)
	case hasOddSpace(y.Value):
		p.note(y, at, "delete it, or put the value in quotes", "a no-break space is part of the value %s", value.Brief(y.Value))
	default:
		p.number(y, at)
		p.comment(y, at)
	}
}

// oddNumbers are unquoted values that look like a number and are text, or the other way round.
var oddNumbers = []struct {
	syntax     *regexp.Regexp
	cause, fix string
}{
	{regexp.MustCompile(`^[-+]?([1-9]\d{0,2}([,_']\d{3})+(\.\d+)?|(\d+|[1-9]\d{0,2}(\.\d{3})+),\d\d)$`),
		"%s is read as text, not as a number", "write a number like 1000 or 12.50, or put text in quotes"},
	{regexp.MustCompile(`^[-+]?[1-9]\d{0,2}\.\d00$`),
		"the point in %s is read as a decimal point", "leave out the point for thousands, or else the last zero"},
	{regexp.MustCompile(`^\+\d{7,}$`),
		"%s is read as a number, and would lose its +", "put it in quotes to keep it as text, or drop the +"},
	{regexp.MustCompile(`^(0x[0-9a-fA-F]{17,64}|\d{3,}[eE]\d+)$`),
		"%s is read as a number, and would lose its spelling", "put it in quotes to keep it as text, or write the number in decimal"},
}

func (p *proofreader) number(y *yaml.Node, at place) {
	for _, odd := range oddNumbers {
		if odd.syntax.MatchString(y.Value) {
			p.note(y, at, odd.fix, odd.cause, y.Value)
		}
	}
}

var (
	trailingComment = regexp.MustCompile(`^[ \t]+#[^\r\n]*`)
	gluedComment    = regexp.MustCompile(`^[ \t]+#[^\s#]`)
	numberSign      = regexp.MustCompile(`^ #(\d| \d+\s*$)`)
	hashtag         = regexp.MustCompile(`^ #\pL`)
	endsInWord      = regexp.MustCompile(`(^|\s)\pL+[,.:!]?$`)
	// ownWords are keys that take one of Behest's own words or a name, of which a # cannot be a part.
	ownWords = strings.Fields(`op act effect otherwise on_error on_doubt origin type format api unit domain
		connector role method flow claim refuse`)
	// condition finds a field, an operator and a space, as in args.n > 5. An expression has no # outside its quotes.
	condition = regexp.MustCompile(`\w\.\w+\)? (==|!=|&&|\|\||[<>]=?) `)
)

// comment finds a # that is more likely meant as part of an unquoted value than as the start of a comment.
func (p *proofreader) comment(y *yaml.Node, at place) {
	comment := trailingComment.FindString(p.after(y))
	if comment == "" || !isTextOrEmpty(y.Value) {
		return
	}
	quote := openQuote(y.Value)
	switch {
	case y.Value == "" && gluedComment.MatchString(comment):
	case quote != 0 && strings.ContainsRune(comment, quote):
	case slices.Contains(ownWords, at.key) && !strings.Contains(y.Value, " "):
		return
	case condition.MatchString(y.Value) && !strings.Contains(y.Value, "${{"):
		return
	case numberSign.MatchString(comment) && !isDuration(y.Value):
	case hashtag.MatchString(comment) && endsInWord.MatchString(y.Value):
	default:
		return
	}
	// The message leaves out the value, which may be a secret.
	p.note(y, at, "put the whole value in quotes, or set a comment off as in `value  # comment`",
		"the # on this line begins a comment, which cuts the value short")
}

// openQuote gives the quotation mark that text opens and does not close, or 0. An apostrophe in a word opens nothing.
func openQuote(text string) (open rune) {
	var last rune
	for _, r := range text {
		if r == open {
			open = 0
		} else if open == 0 && (r == '"' || r == '\'') && !unicode.IsLetter(last) && !unicode.IsDigit(last) {
			open = r
		}
		last = r
	}
	return open
}

func isFlow(y *yaml.Node) bool  { return y.Style&yaml.FlowStyle != 0 }
func isPlain(y *yaml.Node) bool { return y.Kind == yaml.ScalarNode && y.Style == 0 }
func isEmpty(y *yaml.Node) bool { return isPlain(y) && y.Value == "" }

func isTextOrEmpty(plain string) bool {
	return !decimalSyntax.MatchString(plain) && plain != "true" && plain != "false"
}

func isDuration(plain string) bool {
	_, err := value.ParseDuration(plain)
	return err == nil
}

func hasOddSpace(plain string) bool {
	return strings.HasPrefix(plain, "\u00a0") || strings.HasSuffix(plain, "\u00a0")
}
