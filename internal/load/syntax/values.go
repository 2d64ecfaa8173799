package syntax

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/value"
)

// Pairs gives the fields of a map whose keys are the author's own.
func (r *Reader) Pairs(n *Node) []*Node {
	if n == nil {
		return nil
	}
	if !n.IsMap() {
		r.Wrong(n, "a map", "{name: value}")
		return nil
	}
	var fields []*Node
	for _, key := range n.Keys {
		fields = append(fields, n.Get(key))
	}
	return fields
}

// Object checks that n is a map with no keys but these. One marked with ! is required.
// It reports whether n is a map, whatever its keys, so that its fields are checked too.
func (r *Reader) Object(n *Node, keys ...string) bool {
	known := make([]string, len(keys))
	for i, key := range keys {
		known[i] = strings.TrimSuffix(key, "!")
	}
	misspelt := false
	for _, field := range r.Pairs(n) {
		if !slices.Contains(known, field.Name) {
			r.Fail(field, r.Suggest(field.Name, known), "unknown key %q in %s", field.Name, n.Name)
			misspelt = true
		}
		if misspelt && r.Swamped() {
			break
		}
	}
	// A misspelt key is not reported as missing too.
	if misspelt || !n.IsMap() {
		return n.IsMap()
	}
	for _, key := range keys {
		name, required := strings.CutSuffix(key, "!")
		if required && !n.Has(name) {
			r.Fail(n, "add it", "%s has no %q", n.Name, name)
		}
	}
	return true
}

// OneKey gives the one of some keys that n has.
func (r *Reader) OneKey(n *Node, keys ...string) *Node {
	given := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !n.Has(key) })
	if len(given) == 1 {
		return n.Get(given[0])
	}
	if len(given) > 1 || !r.Failed() {
		r.Fail(n, "give exactly one of "+strings.Join(keys, ", "), "%s has %d of the keys that say what it is", n.Name, len(given))
	}
	return nil
}

// List reads a list.
func (r *Reader) List(n *Node) []*Node {
	if n == nil {
		return nil
	}
	if !n.IsList() {
		r.Wrong(n, "a list", "[a, b]")
	}
	return n.Items
}

// Several takes a list, or one item by itself.
func (r *Reader) Several(n *Node) []*Node {
	if n == nil {
		return nil
	}
	if n.IsList() {
		return n.Items
	}
	return []*Node{n}
}

// Text reads a string that is not blank.
func (r *Reader) Text(n *Node) string {
	if n == nil {
		return ""
	}
	text, ok := n.Value.(string)
	if !ok || strings.TrimSpace(text) == "" {
		r.Wrong(n, "text", `"some text"`)
	}
	return text
}

// Texts is Text for one or several.
func (r *Reader) Texts(n *Node) []string {
	var all []string
	for _, item := range r.Several(n) {
		all = append(all, r.Text(item))
	}
	return all
}

// Choice reads text that must be one of the options.
func (r *Reader) Choice(n *Node, options ...string) string {
	text := r.Text(n)
	if text != "" && !slices.Contains(options, text) && !r.Swamped() {
		r.Fail(n, r.Suggest(text, options), "%s cannot be %q", n.Name, text)
	}
	return text
}

// Choices is Choice for one or several.
func (r *Reader) Choices(n *Node, options ...string) []string {
	var all []string
	for _, item := range r.Several(n) {
		all = append(all, r.Choice(item, options...))
	}
	return all
}

// Flag reads true or false.
func (r *Reader) Flag(n *Node) bool {
	if n == nil {
		return false
	}
	on, ok := n.Value.(bool)
	if !ok {
		r.Wrong(n, "true or false", n.Name+": true")
	}
	return on
}

// Count reads a whole number from least to most, or gives 0.
func (r *Reader) Count(n *Node, least, most int) int {
	n = r.Fill(n)
	if n == nil {
		return 0
	}
	d, isNumber := value.AsDecimal(n.Value)
	whole, isWhole := d.Int64()
	if !isNumber || !isWhole || whole < int64(least) || whole > int64(most) {
		example := strconv.Itoa(min(max(10, least), most))
		if IsIdentifier(n.Name) {
			example = n.Name + ": " + example
		}
		r.Wrong(n, fmt.Sprintf("a whole number from %d to %d", least, most), example)
	}
	return int(whole)
}

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`)

// IsIdentifier reports whether text is fit to be the name of a step, an Act or the like.
func IsIdentifier(text string) bool { return identifier.MatchString(text) }

// Name gives the key that n stands under, which the author chose and which must be an identifier.
func (r *Reader) Name(n *Node) string {
	if !IsIdentifier(n.Name) {
		r.Fail(n, "use up to 64 letters, digits, _ and -, beginning with a letter", "%q cannot be a name", n.Name)
	}
	return n.Name
}

// Identifier reads text that must be fit for a name.
func (r *Reader) Identifier(n *Node) string {
	name := r.Text(n)
	if name != "" {
		r.Name(&Node{Line: n.Line, Name: name})
	}
	return name
}

// Scalar reads a string, a number or a boolean as text, as a process would see it.
func (r *Reader) Scalar(n *Node) string {
	if kind := value.Kind(n.Value); kind == "null" || kind == "a list" || kind == "an object" {
		r.Wrong(n, "text", `"some text" or "credential://NAME"`)
	}
	return expr.AsText(n.Value)
}

// Duration reads a length of time that may be zero, or gives nil.
func (r *Reader) Duration(n *Node) *time.Duration {
	n = r.Fill(n)
	if n == nil {
		return nil
	}
	d, err := value.ParseDuration(expr.AsText(n.Value))
	if err != nil {
		r.Wrong(n, "a duration", "45s, 10m, 2h or 7d")
		return nil
	}
	return &d
}

// Period reads a length of time above zero, or gives 0.
func (r *Reader) Period(n *Node) time.Duration {
	d := r.Duration(n)
	if d == nil {
		return 0
	}
	if *d == 0 {
		r.Wrong(n, "more than zero", "45s, 10m, 2h or 7d")
	}
	return *d
}
