package importer

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"behest/internal/kernel/constraint"
	"behest/internal/secret/detect"
)

var (
	assignment = regexp.MustCompile(`(?s)^([A-Za-z_]\w*)=(.*)$`)
	flag       = regexp.MustCompile(`^--?[A-Za-z][\w.-]*$`)
	// named is an argument that holds a name and its value: a flag, a variable for docker, or a header.
	named     = regexp.MustCompile(`(?s)^([\w.-]+)(=|: *)([^/].*|/[^/].*)$`)
	login     = regexp.MustCompile(`^[^\d:/][^:/]*:[^/]`)
	behest    = regexp.MustCompile(`(?i)(^|[/\\ ])behest(\.exe)?["']? mcp( |$)`)
	operators = []string{"&&", "||", "|", ";", ">", "<", "2>&1"}
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// path fills in a setting that names a file or a folder, where no credential can stand.
func (s *server) path(dir, text string) string {
	return constraint.Absolute(dir, s.public(s.expand(text, nil)))
}

func (s *server) public(text string) string {
	if mark.MatchString(s.search("", text)) {
		s.skip("its command, cwd or envFile holds a secret or a variable that is not set; set it, or move it into args or env")
	}
	return text
}

func (s *server) readCommand(n node) {
	s.mcp.Dir = s.path(s.workspace, n.get("cwd").text())
	words := s.words(strings.TrimSpace(n.get("command").text()))
	if line, isText := n.get("args").v.(string); isText {
		words = append(words, s.split(line)...)
	} else {
		words = append(words, n.get("args").texts()...)
	}
	for len(words) > 1 && assignment.MatchString(words[0]) {
		name, text, _ := strings.Cut(words[0], "=")
		s.set(s.mcp.Env, name, s.expand(text, nil))
		words = words[1:]
	}
	if behest.MatchString(strings.Join(words, " ")) {
		s.skipped = itself
	}
	if len(words) == 0 || assignment.MatchString(words[0]) {
		s.skip("its command names no program")
		return
	}
	if s.mcp.Command = s.public(s.expand(words[0], nil)); filepath.Base(s.mcp.Command) != s.mcp.Command && !drive.MatchString(s.mcp.Command) && s.mcp.Command != "" {
		s.mcp.Command = constraint.Absolute(s.mcp.Dir, s.mcp.Command)
	}
	if !exists(s.mcp.Dir) {
		s.skip("the folder that it runs in does not exist")
	}
	for i, word := range words[1:] {
		s.mcp.Args = append(s.mcp.Args, s.argument(words[i], s.expand(word, s.mcp.Env)))
	}
}

// words tells a program whose path has spaces from a whole command line.
func (s *server) words(command string) []string {
	filled := s.expand(command, nil)
	first, _, _ := strings.Cut(filled, " ")
	absolute := filepath.IsAbs(filled) || drive.MatchString(filled)
	if !strings.ContainsAny(command, " \t\"'") || exists(constraint.Absolute(s.mcp.Dir, filled)) || absolute && !exists(first) && !strings.Contains(filled, " -") {
		return []string{command}
	}
	return s.split(command)
}

func (s *server) split(line string) []string {
	if filepath.Separator == '\\' || strings.Contains(line, `:\`) {
		line = strings.ReplaceAll(line, `\`, `\\`)
	}
	words, err := shellquote.Split(line)
	if err != nil {
		s.skip("its command line has a quote that is not closed")
	} else if slices.ContainsFunc(words, func(word string) bool { return slices.Contains(operators, word) }) {
		s.skip(`its command line needs a shell; write it as the command sh with the args "-c" and the line`)
	}
	return words
}

// argument hides the secrets in one argument, which may be the value of the flag before it.
func (s *server) argument(before, text string) string {
	label := "arg"
	switch parts := named.FindStringSubmatch(text); {
	case flag.MatchString(before) && detect.SecretName(before) && !strings.HasPrefix(text, "--") && !strings.HasPrefix(before, "--no-") && (len(text) > 2 || !flag.MatchString(text)):
		label, text = before, s.secret(before, text)
	case (before == "-u" || before == "--user") && login.MatchString(text):
		label, text = "login", s.hide("login", text)
	case parts != nil && detect.SecretName(parts[1]):
		label, text = parts[1], parts[1]+parts[2]+s.secret(parts[1], parts[3])
	default:
		if flag.MatchString(before) && !detect.Random(before) {
			label = cmp.Or(strings.TrimLeft(before, "-"), label)
		}
		text = s.search(label, text)
	}
	return s.settle(label, text)
}
