package importer

import (
	"cmp"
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
	filled := variables.ReplaceAllStringFunc(s.checked(text), func(written string) string {
		parts := variables.FindStringSubmatch(written)
		kind, name := parts[1], parts[2]
		builtIn := map[string]string{"workspaceFolder": s.workspace, "workspaceRoot": s.workspace, "CLAUDE_PROJECT_DIR": s.workspace, "userHome": s.at.UserHome,
			"workspaceFolderBasename": filepath.Base(s.workspace), "pathSeparator": string(filepath.Separator), "/": string(filepath.Separator)}
		switch _, isOwn := own[name]; {
		case kind == "input":
			return s.input(name)
		case kind != "" && kind != "env":
			s.skip("only the client can fill in its ${" + kind + ":…}")
			return ""
		case kind == "" && builtIn[name] != "":
			return s.checked(builtIn[name])
		case kind == "" && isOwn && parts[3] == "":
			return s.hold(held{value: written, literal: true})
		case parts[3] != "" && s.at.Getenv(name) == "":
			fallback := s.expand(parts[4], own)
			if detect.SecretName(name) {
				return s.secret(name, fallback)
			}
			return fallback
		}
		return s.variable(name)
	})
	// Harmless parts may add up to a reference.
	s.checked(mark.ReplaceAllString(filled, "."))
	return filled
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
		if preset := input.get("default").text(); input.get("id").v == id && preset != "" {
			if input.get("password").is(true) || detect.SecretName(id) {
				return s.secret(id, s.checked(preset))
			}
			return s.checked(preset)
		}
	}
	return s.hold(held{label: id, wanted: "the input " + id})
}

// held is a part of a setting that is set aside, and stands there as a mark.
type held struct {
	// label ends the name of its credential.
	label, value string
	// wanted says what the value should be, if it is not known.
	wanted string
	// literal marks one that is no secret, and is put back as it was.
	literal bool
}

// A mark is an index between NULs, which no setting may hold. Its digits are
// Arabic-Indic, so that no search for a secret takes them for part of one.
var mark = regexp.MustCompile("\x00[\u0660-\u0669]+\x00")

func (s *server) hold(h held) string {
	digits := ""
	for i := len(s.held); i > 0 || digits == ""; i /= 10 {
		digits = string(rune('\u0660'+i%10)) + digits
	}
	s.held = append(s.held, h)
	return "\x00" + digits + "\x00"
}

func (s *server) marked(m string) held {
	i := 0
	for _, digit := range strings.Trim(m, "\x00") {
		i = i*10 + int(digit-'\u0660')
	}
	return s.held[i]
}

// flatten gives a text as the server must see it, if all of it is known.
func (s *server) flatten(text string) (flat string, complete bool) {
	wanted := ""
	flat = mark.ReplaceAllStringFunc(text, func(m string) string {
		wanted = cmp.Or(wanted, s.marked(m).wanted)
		return s.marked(m).value
	})
	return flat, wanted == ""
}
