package importer

import (
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"behest/internal/secret/detect"
)

// variables matches ${KIND:NAME:-DEFAULT}, where a default may hold one more variable.
var variables = regexp.MustCompile(`\$\{(?:(env|input|command|config|workspaceFolder):)?([\w./-]+)(:-((?:[^{}]|\$\{[^{}]*\})*))?\}`)

// checked refuses text that would mean something else in behest.yaml. A reference
// in someone else's file must not earn their server a credential from this vault.
func (s *server) checked(text string) string {
	if strings.Contains(text, reference) {
		s.skip("it holds " + reference + ", which only you may write in behest.yaml")
	}
	if strings.Contains(text, "\x00") || !utf8.ValidString(text) {
		s.skip("one of its values is not text")
		return ""
	}
	return text
}

// expand fills in ~ and variables. One that is in own is left for the server to
// fill from its environment, as a shell or mcp-remote does.
func (s *server) expand(text string, own map[string]string) string {
	if text == "~" || strings.HasPrefix(text, "~/") || strings.HasPrefix(text, `~\`) {
		text = s.at.UserHome + text[1:]
	}
	filled := variables.ReplaceAllStringFunc(s.checked(text), func(written string) string { return s.expandOne(written, own) })
	// Harmless parts may add up to a reference.
	s.checked(placeholder.ReplaceAllString(filled, "."))
	return filled
}

// expandOne takes a match of variables.
func (s *server) expandOne(written string, own map[string]string) string {
	groups := variables.FindStringSubmatch(written)
	kind, name, fallback := groups[1], groups[2], groups[4]
	hasFallback := groups[3] != ""
	_, isOwn := own[name]
	switch {
	case kind == "input":
		return s.input(name)
	case kind != "" && kind != "env":
		s.skip("only the client can fill in its ${" + kind + ":…}")
		return ""
	case kind == "" && s.builtIn(name) != "":
		return s.checked(s.builtIn(name))
	case kind == "" && isOwn && !hasFallback:
		return s.hold(held{value: written, literal: true})
	case hasFallback && s.at.Getenv(name) == "":
		fallback = s.expand(fallback, own)
		if detect.SecretName(name) {
			return s.secret(name, fallback)
		}
		return fallback
	}
	return s.variable(name)
}

// builtIn gives a variable that a client fills in by itself, or "" for any other.
func (s *server) builtIn(name string) string {
	switch name {
	case "workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR":
		return s.workspace
	case "workspaceFolderBasename":
		return filepath.Base(s.workspace)
	case "userHome":
		return s.at.UserHome
	case "pathSeparator", "/":
		return string(filepath.Separator)
	}
	return ""
}

// variable gives the present value of one in the environment.
func (s *server) variable(name string) string {
	text := s.checked(s.at.Getenv(name))
	switch {
	case text == "" && (detect.Random(name) || !settingName.MatchString(name)):
		s.skip("it has a value where the name of a variable belongs")
		return ""
	case text == "":
		return s.hold(held{label: name, wanted: "the variable " + name})
	case detect.SecretName(name):
		return s.secret(name, text)
	}
	return text
}

// input stands for what VS Code would prompt for. Its answers are in the editor's own store.
func (s *server) input(id string) string {
	for _, input := range s.inputs {
		preset := input.get("default").text()
		if input.get("id").v != id || preset == "" {
			continue
		}
		if input.get("password").is(true) || detect.SecretName(id) {
			return s.secret(id, s.checked(preset))
		}
		return s.checked(preset)
	}
	return s.hold(held{label: id, wanted: "the input " + id})
}
