package importer

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"behest/internal/audit/report"
	"behest/internal/kernel/operation"
	"behest/internal/load"
)

// unlisted marks the one line that a later run may fill in, so that none touches what the operator wrote.
const unlisted = "# `behest init --from` fills this in once %s starts"

var (
	bareWord = regexp.MustCompile(`^[A-Za-z][\w-]*$`)
	keyword  = regexp.MustCompile(`(?i)^(true|false|null)$`)
)

// quote writes any text as one YAML scalar. Go's escapes are among YAML's.
func quote(text string) string {
	if bareWord.MatchString(text) && !keyword.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

func block(name string, m load.MCP) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s:\n  mcp:\n", quote(name))
	for _, field := range [][2]string{{"url", m.URL}, {"command", m.Command}} {
		if field[1] != "" {
			fmt.Fprintf(&b, "    %s: %s\n", field[0], quote(field[1]))
		}
	}
	if m.Args != nil {
		args := make([]string, len(m.Args))
		for i, arg := range m.Args {
			args[i] = strconv.Quote(arg)
		}
		fmt.Fprintf(&b, "    args: [%s]\n", strings.Join(args, ", "))
	}
	if m.Dir != "" {
		fmt.Fprintf(&b, "    cwd: %s\n", quote(m.Dir))
	}
	for key, settings := range map[string]map[string]string{"env": m.Env, "headers": m.Headers} {
		if len(settings) > 0 {
			fmt.Fprintf(&b, "    %s:\n", key)
		}
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			fmt.Fprintf(&b, "      %s: %s\n", quote(name), quote(settings[name]))
		}
	}
	fmt.Fprintf(&b, "  operations: {} "+unlisted+"\n", name)
	return b.String()
}

func loads(m load.MCP) bool {
	_, err := load.Config(load.File{Path: "/behest.yaml", Text: []byte("connectors:\n" + indent(block("x", m), "  ", ""))}, "")
	return err == nil
}

// indent also gives the lines the ending that those of like have.
func indent(text, by, like string) string {
	text = by + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+by) + "\n"
	if strings.Contains(like, "\r\n") {
		return strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text
}

// Insert gives the text of the operator's file, which must load, with the new
// connectors. Only a file whose layout leaves no place for lines is laid out afresh.
func (p *Plan) Insert(config string) (string, error) {
	var added string
	for _, c := range p.Connectors {
		if c.State == Added {
			added += block(c.Name, c.mcp)
		}
	}
	var document, ours yaml.Node
	if err := yaml.Unmarshal([]byte(config), &document); err != nil || added == "" {
		return config, err
	}
	top, lines := document.Content[0], strings.SplitAfter(config, "\n")
	at := 0
	for at < len(top.Content) && top.Content[at].Value != "connectors" {
		at += 2
	}
	switch found := at < len(top.Content); {
	case top.Style == yaml.FlowStyle:
	case !found && !documentEnd.MatchString(strings.Join(lines[min(top.Line, len(lines)):], "")):
		if !strings.HasSuffix(config, "\n") {
			config += indent("", "", config)
		}
		return config + indent("connectors:\n"+indent(added, "  ", ""), strings.Repeat(" ", top.Content[0].Column-1), config), nil
	case found && top.Content[at+1].Kind == yaml.MappingNode && top.Content[at+1].Style != yaml.FlowStyle && top.Content[at].Line < len(lines):
		margin := strings.Repeat(" ", top.Content[at+1].Content[0].Column-1)
		return strings.Join(slices.Insert(lines, top.Content[at].Line, indent(added, margin, config)), ""), nil
	}
	if err := yaml.Unmarshal([]byte(added), &ours); err != nil {
		return "", err
	}
	if at == len(top.Content) {
		top.Content = append(top.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "connectors"}, &yaml.Node{Kind: yaml.MappingNode})
	}
	key, all := top.Content[at], top.Content[at+1]
	key.LineComment, all.LineComment = cmp.Or(key.LineComment, all.LineComment), ""
	// The encoder drops the comment after a closing brace that is no longer there.
	document.HeadComment, top.LineComment = strings.TrimSpace(document.HeadComment+"\n"+top.LineComment), ""
	top.Style, all.Style, all.Content = 0, 0, append(all.Content, ours.Content[0].Content...)
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := cmp.Or(encoder.Encode(&document), encoder.Close())
	return text.String(), err
}

var documentEnd = regexp.MustCompile(`(?m)^(---|\.\.\.)`)

// Hint gives the operator's file with the effects that a connector's server claims
// for its operations, unless they have been written before.
func (c *Connector) Hint(config string, ops []report.Operation) string {
	line := regexp.MustCompile(`(?m)^( +)operations: \{\} +` + regexp.QuoteMeta(fmt.Sprintf(unlisted, c.Name)) + `\r?\n`).FindStringSubmatch(config)
	var rows string
	for _, op := range ops {
		_, tool := operation.Split(op.Op)
		// Under operations, "*" would speak for every tool, "<<" is refused, and YAML bounds a key's length.
		if op.Problem != "" || tool == "*" || tool == "<<" || len(quote(tool)) > 256 || line == nil {
			continue
		}
		effect, comment := operation.Irreversible, ""
		switch destructive, said := op.Hints["destructiveHint"]; {
		case slices.Contains(c.server.without, tool) || c.server.only != nil && !slices.Contains(c.server.only, tool):
			comment = " # turned off in the client"
			c.Notes = append(c.Notes, tool+" is turned off in the client; here it counts as irreversible, so each call asks")
		case op.Hints["readOnlyHint"]:
			effect = operation.Read
		case said && !destructive:
			effect = operation.Reversible
		case !said:
			comment = " # the server does not say"
		}
		rows += fmt.Sprintf("  %s: {effect: %s}%s\n", quote(tool), effect, comment)
	}
	if rows == "" {
		return config
	}
	return strings.Replace(config, line[0], indent("operations: # the server's own hints: keep or change them\n"+rows, line[1], config), 1)
}
