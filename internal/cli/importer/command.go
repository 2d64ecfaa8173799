package importer

import (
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

// public skips the server if a text that must be written in clear holds a secret.
func (s *server) public(text string) string {
	if placeholder.MatchString(s.search("", text)) {
		s.skip("its command, cwd or envFile holds a secret or a variable that is not set; set it, or move it into args or env")
	}
	return text
}

func (s *server) readCommand(n node) {
	s.mcp.Dir = s.path(s.workspace, n.get("cwd").text())
	words := s.commandWords(strings.TrimSpace(n.get("command").text()))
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
	s.mcp.Command = s.program(words[0])
	if !exists(s.mcp.Dir) {
		s.skip("the folder that it runs in does not exist")
	}
	for i := 1; i < len(words); i++ {
		s.mcp.Args = append(s.mcp.Args, s.argument(words[i-1], s.expand(words[i], s.mcp.Env)))
	}
}

// program fills in a program's name, and makes it absolute if it is a path.
func (s *server) program(word string) string {
	name := s.public(s.expand(word, nil))
	if name == "" || filepath.Base(name) == name || drive.MatchString(name) {
		return name
	}
	return constraint.Absolute(s.mcp.Dir, name)
}

// commandWords tells a program whose path has spaces from a whole command line.
func (s *server) commandWords(command string) []string {
	filled := s.expand(command, nil)
	if !strings.ContainsAny(command, " \t\"'") || exists(constraint.Absolute(s.mcp.Dir, filled)) {
		return []string{command}
	}
	// An absolute path that is not here is still one program, unless it begins with another or has a flag.
	absolute := filepath.IsAbs(filled) || drive.MatchString(filled)
	first, _, _ := strings.Cut(filled, " ")
	if absolute && !exists(first) && !strings.Contains(filled, " -") {
		return []string{command}
	}
	return s.split(command)
}

func (s *server) split(line string) []string {
	if filepath.Separator == '\\' || strings.Contains(line, `:\`) {
		line = strings.ReplaceAll(line, `\`, `\\`)
	}
	words, err := shellquote.Split(line)
	switch {
	case err != nil:
		s.skip("its command line has a quote that is not closed")
	case slices.ContainsFunc(words, isShellOperator):
		s.skip(`its command line needs a shell; write it as the command sh with the args "-c" and the line`)
	}
	return words
}

func isShellOperator(word string) bool { return slices.Contains(operators, word) }

// argument hides the secrets in one argument, which may be the value of the flag before it.
func (s *server) argument(before, text string) string {
	if isSecretFlag(before) && !isAnotherFlag(text) {
		return s.resolve(before, s.secret(before, text))
	}
	if (before == "-u" || before == "--user") && login.MatchString(text) {
		return s.resolve("login", s.hide("login", text))
	}
	if parts := named.FindStringSubmatch(text); parts != nil && detect.SecretName(parts[1]) {
		name, separator, secret := parts[1], parts[2], parts[3]
		return s.resolve(name, name+separator+s.secret(name, secret))
	}
	label := "arg"
	if flag.MatchString(before) && !detect.Random(before) {
		label = strings.TrimLeft(before, "-")
	}
	return s.resolve(label, s.search(label, text))
}

func isSecretFlag(word string) bool {
	return flag.MatchString(word) && detect.SecretName(word) && !strings.HasPrefix(word, "--no-")
}

// isAnotherFlag tells a flag such as --quiet or -v from a secret that happens to begin with a dash.
func isAnotherFlag(word string) bool {
	return strings.HasPrefix(word, "--") || len(word) <= 2 && flag.MatchString(word)
}
