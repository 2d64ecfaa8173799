//go:build linux && (amd64 || arm64)

package sandbox

import (
	"regexp"
	"slices"
	"strings"
)

// gitSections are those of git's configuration that say how to work with files. The rest reach other machines, or may.
var gitSections = []string{
	"advice", "apply", "color", "commit", "core", "diff", "fetch", "filter", "gc", "index", "init", "log", "merge", "pack", "pull", "push",
	"rebase", "safe", "status", "user",
}

// gitLogins are the keys in those that name a command for logging in.
var gitLogins = []string{"askpass", "gitproxy", "sshcommand"}

var (
	gitHeader = regexp.MustCompile(`^\[([A-Za-z]+)( "[\w.-]+")?\]$`)
	gitEntry  = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9-]*)\s*(=[^#;\\]*)?$`)
)

// publicGitConfig keeps the plain lines of gitSections. It drops whatever it is not sure of, comments included.
func publicGitConfig(config []byte) []byte {
	var kept []byte
	var wanted, continued bool
	for line := range strings.Lines(string(config)) {
		line = strings.TrimSpace(line)
		wasContinued := continued
		continued = strings.HasSuffix(line, `\`)
		keep := false
		if strings.HasPrefix(line, "[") {
			header := gitHeader.FindStringSubmatch(line)
			wanted = !wasContinued && header != nil && slices.Contains(gitSections, strings.ToLower(header[1]))
			keep = wanted
		}
		if entry := gitEntry.FindStringSubmatch(line); entry != nil {
			keep = wanted && !wasContinued && !slices.Contains(gitLogins, strings.ToLower(entry[1])) && !strings.Contains(line, "://")
		}
		if keep {
			kept = append(kept, line+"\n"...)
		}
	}
	return kept
}
