package suggest

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

var ownHeader = regexp.MustCompile(`\A# Suggested from .*\n(# Left out, as unused: .*\n)?`)

// splice gives a task's text with some of its keys changed, or removed where they are nil. The rest
// stays as its author wrote it, unless it is JSON, or its parts refer to each other by alias.
func splice(source string, top, changed *yaml.Node) string {
	var grant strings.Builder
	for i := 0; i < len(changed.Content); i += 2 {
		if key, v := changed.Content[i], changed.Content[i+1]; v != nil {
			block(&grant, key.Value+":", "", v, key.LineComment)
		}
	}
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(source)
	lines := strings.SplitAfter(strings.TrimSuffix(source, "\n")+"\n", "\n")
	inBlock := top.Style&yaml.FlowStyle == 0 && top.Content[0].Column == 1
	asWritten := inBlock && !aliased(top) && !strings.ContainsAny(source, "\u0085\u2028\u2029")
	// begin is the first line of a key, with the comment above it.
	begin := func(i int) int {
		if i >= len(top.Content) {
			return len(lines)
		}
		at := top.Content[i].Line - 1
		for at > 0 && strings.HasPrefix(lines[at-1], "#") {
			at--
		}
		return at
	}
	// The grant goes where its permits were, or else before the work.
	at := index(top, "permits")
	for i := 0; i < len(top.Content) && at < 0; i += 2 {
		if slices.Contains([]string{"use", "acts", "offer", "steps", "output"}, top.Content[i].Value) {
			at = i
		}
	}
	var out strings.Builder
	for i := 0; i < len(top.Content); i += 2 {
		key := top.Content[i].Value
		var written string
		if asWritten {
			written = ownHeader.ReplaceAllString(strings.Join(lines[begin(i):begin(i+2)], ""), "")
		}
		if i == at {
			out.WriteString(grant.String())
		}
		switch {
		case index(changed, key) >= 0:
			if i == at && strings.HasSuffix(written, "\n\n") {
				out.WriteString("\n")
			}
		case asWritten:
			out.WriteString(written)
		default:
			block(&out, key+":", "", expanded(top.Content[i+1]), "")
		}
	}
	if at < 0 {
		return strings.TrimSuffix(strings.TrimSuffix(out.String(), "...\n"), "---\n") + grant.String()
	}
	return out.String()
}

func aliased(n *yaml.Node) bool { return n.Alias != nil || slices.ContainsFunc(n.Content, aliased) }
