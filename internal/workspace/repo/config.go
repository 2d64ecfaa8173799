package repo

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// setting is one line of a git configuration. Its key is in git's spelling: lower case, but for a subsection.
type setting struct {
	scope, origin string
	key, value    string
}

type config []setting

// parseConfig reads what `git config --list -z` prints.
func parseConfig(out string) config {
	var c config
	for _, field := range splitZ(out) {
		c = append(c, settingOf(field))
	}
	return c
}

// parseScopedConfig reads the same with --show-scope and --show-origin.
func parseScopedConfig(out string) config {
	var c config
	for fields := strings.Split(out, "\x00"); len(fields) >= 3; fields = fields[3:] {
		s := settingOf(fields[2])
		s.scope = fields[0]
		if file, found := strings.CutPrefix(fields[1], "file:"); found {
			s.origin = file
		}
		c = append(c, s)
	}
	return c
}

func settingOf(field string) setting {
	key, value, hasValue := strings.Cut(field, "\n")
	if !hasValue {
		value = "true"
	}
	return setting{key: key, value: value}
}

// local gives the last value that the repository's own files have for key.
func (c config) local(key string) string {
	for _, s := range slices.Backward(c) {
		if s.key == key && (s.scope == "local" || s.scope == "worktree") {
			return s.value
		}
	}
	return ""
}

// filters has the names of the filters that change what is stored.
func (c config) filters() map[string]bool {
	filters := map[string]bool{}
	for _, s := range c {
		section, sub, name := splitKey(s.key)
		if section == "filter" && (name == "clean" || name == "process") && s.value != "" {
			filters[sub] = true
		}
	}
	return filters
}

func splitKey(key string) (section, sub, name string) {
	section, rest, _ := strings.Cut(key, ".")
	dot := strings.LastIndexByte(rest, '.')
	return section, rest[:max(dot, 0)], rest[dot+1:]
}

// shapeOf gives a key with "*" for its subsection.
func shapeOf(key string) string {
	section, sub, name := splitKey(key)
	if sub == "" {
		return key
	}
	return section + ".*." + name
}

// passedOn is the allow-list of what the inner repository takes from the person's configuration. None names a secret or a helper.
var passedOn = setOf(strings.Fields(`
	user.name user.email author.name author.email committer.name committer.email
	core.autocrlf core.eol core.safecrlf core.filemode core.symlinks core.ignorecase core.precomposeunicode core.quotepath
	core.whitespace core.abbrev core.commentchar core.sparsecheckout core.sparsecheckoutcone core.hookspath core.preloadindex
	init.defaultbranch pull.rebase pull.ff push.default push.autosetupremote fetch.prune merge.conflictstyle merge.ff
	rebase.autosquash rebase.autostash diff.algorithm diff.renames status.showuntrackedfiles i18n.commitencoding
	remote.pushdefault remote.*.url remote.*.pushurl remote.*.fetch remote.*.tagopt remote.*.promisor remote.*.partialclonefilter
	branch.*.remote branch.*.pushremote branch.*.merge branch.*.rebase
	submodule.active submodule.*.url submodule.*.active submodule.*.branch submodule.*.ignore extensions.partialclone
`))

// bookkeeping is what git and its tools write in the course of ordinary work. The agent's changes to it stay on its side.
var bookkeeping = setOf(strings.Fields(`
	branch.*.remote branch.*.pushremote branch.*.merge branch.*.rebase branch.*.description branch.*.vscode-merge-base
	branch.*.gh-merge-base remote.*.gh-resolved user.name user.email submodule.active submodule.*.active
	core.repositoryformatversion core.sparsecheckout core.sparsecheckoutcone extensions.worktreeconfig
	lfs.repositoryformatversion lfs.*.access
`))

// allowed gives the settings that are passed on, with no credentials in their URLs.
func (c config) allowed() config {
	var kept config
	for _, s := range c {
		shape := shapeOf(s.key)
		_, sub, name := splitKey(s.key)
		// A remote's name can be a URL.
		if s.scope == "command" || passedOn[shape] == "" || strings.Contains(sub, "://") {
			continue
		}
		if slices.Contains([]string{"url", "pushurl", "remote", "pushremote", "pushdefault"}, name) {
			s.value = withoutCredentials(s.value)
			if s.value == "" {
				continue
			}
		}
		kept = append(kept, s)
	}
	return kept
}

// plainAddress is a path, a remote's name, or scp's form with at most a user's name.
var plainAddress = regexp.MustCompile(`^([\w.-]+@[\w.-]+:)?[^@]*$`)

// withoutCredentials gives a remote's address with no password, token or query, or "" if it cannot tell where those are.
func withoutCredentials(address string) string {
	if strings.Contains(address, "::") && !strings.Contains(address, "[") {
		return ""
	}
	if !strings.Contains(address, "://") {
		return plainAddress.FindString(address)
	}
	u, err := url.Parse(address)
	if err != nil || u.Opaque != "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return ""
	}
	plain := url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}
	if strings.Contains(u.Scheme, "ssh") && u.User != nil {
		plain.User = url.User(u.User.Username())
	}
	return plain.String()
}

var (
	quoteValue   = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`)
	quoteSection = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

// String is the configuration as a file.
func (c config) String() string {
	var b strings.Builder
	last := ""
	for _, s := range c {
		section, sub, name := splitKey(s.key)
		header := "[" + section + "]\n"
		if sub != "" {
			header = "[" + section + ` "` + quoteSection.Replace(sub) + "\"]\n"
		}
		if header != last {
			b.WriteString(header)
		}
		last = header
		b.WriteString("\t" + name + ` = "` + quoteValue.Replace(s.value) + "\"\n")
	}
	return b.String()
}

// values has each key's values, in order.
type values map[string][]string

func (c config) values() values {
	v := values{}
	for _, s := range c {
		v[s.key] = append(v[s.key], s.value)
	}
	return v
}
