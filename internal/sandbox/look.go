//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
)

// lookVariables tell a program on a terminal how to draw, and in which language and time zone.
var lookVariables = []string{
	"TERM", "COLORTERM", "COLORFGBG", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "VTE_VERSION", "LC_TERMINAL", "LC_TERMINAL_VERSION",
	"NO_COLOR", "FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "LS_COLORS", "TZ",
	"LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME",
}

// addLook gives a child on a terminal the person's settings.
func addLook(env map[string]string) {
	env["TERM"] = "xterm"
	for _, name := range lookVariables {
		if setting := os.Getenv(name); setting != "" {
			env[name] = setting
		}
	}
}

const terminfoDir = ownDir + "/terminfo"

// describeTerminal copies the description of a terminal that brings its own, as kitty and Ghostty do.
func (o *options) describeTerminal(h *handover) {
	name := os.Getenv("TERM")
	if name == "" || name[0] == '.' || strings.Contains(name, "/") {
		return
	}
	entry := filepath.Join(name[:1], name)
	own := filepath.Join(cmp.Or(os.Getenv("HOME"), "/"), ".terminfo")
	for _, dir := range append([]string{os.Getenv("TERMINFO"), own}, filepath.SplitList(os.Getenv("TERMINFO_DIRS"))...) {
		path := filepath.Join(dir, entry)
		if info, err := os.Stat(path); err != nil || !filepath.IsAbs(dir) || !info.Mode().IsRegular() {
			continue
		}
		if content, _ := os.ReadFile(path); isTerminfo(content) {
			o.add("--file", h.data(content), filepath.Join(terminfoDir, entry), "--setenv", "TERMINFO", terminfoDir)
			return
		}
	}
}

// isTerminfo goes by the numbers with which term(5) has its two formats begin.
func isTerminfo(content []byte) bool {
	if len(content) < 2 {
		return false
	}
	magic := binary.LittleEndian.Uint16(content)
	return magic == 0o432 || magic == 0o1036
}
