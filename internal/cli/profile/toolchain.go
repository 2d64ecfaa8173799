package profile

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/pelletier/go-toml/v2"

	"behest/internal/secret/detect"
)

// toolchainData is data/toolchains.yaml, whose comments describe it.
type toolchainData struct {
	Toolchains []toolchain       `yaml:"toolchains"`
	Secrets    []string          `yaml:"secrets"`
	Suspects   []string          `yaml:"suspects"`
	Shared     []string          `yaml:"shared"`
	HomePath   []string          `yaml:"home_path"`
	Pass       []string          `yaml:"pass"`
	Env        map[string]string `yaml:"env"`
}

// toolchain says where some tools are installed, and what they need to run.
type toolchain struct {
	// Programs are single files, found in PATH.
	Programs []string `yaml:"programs"`
	// Roots are places for [Machine.locate]. One counts if the glob Marker matches in it.
	Roots  []string `yaml:"roots"`
	Marker string   `yaml:"marker"`
	// Read has globs for what is granted of a root, and Prefixes for the folders in it that may have settings of their own.
	Read     []string `yaml:"read"`
	Prefixes []string `yaml:"prefixes"`
	// Env is filled in from the first root. Pass names the person's variables that are passed on.
	Env      map[string]string `yaml:"env"`
	Pass     []string          `yaml:"pass"`
	Versions *versionTable     `yaml:"versions"`
}

// versionTable is the part of a tool's settings, in TOML, that chooses versions. To is its place in the agent's HOME.
type versionTable struct {
	From  []string `yaml:"from"`
	Table string   `yaml:"table"`
	To    string   `yaml:"to"`
}

// systemFolders are in every sandbox.
var systemFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"}

// tools is what a sandbox is given so that the person's tools work in it.
type tools struct {
	*Machine
	known  toolchainData
	shared []string

	read []string
	env  map[string]string
	// files are written in HOME at each start, and links are made there.
	files, links map[string]string
	// withheld has the scripts that were left out because they set a secret.
	withheld []string
}

func newTools(m *Machine) *tools {
	known := builtIn[toolchainData]("toolchains.yaml")
	return &tools{
		Machine: m,
		known:   known,
		shared:  m.locate(known.Shared...),
		env:     maps.Clone(known.Env),
		files:   map[string]string{},
		links:   map[string]string{},
	}
}

// pass copies those of some variables that the person has set.
func (m *Machine) pass(into map[string]string, variables []string) {
	for _, name := range variables {
		if text := m.getenv(name); text != "" && printable(text) {
			into[name] = text
		}
	}
}

func (t *tools) add(chain toolchain) error {
	for _, name := range chain.Programs {
		t.addProgram("@" + name)
	}
	t.pass(t.env, chain.Pass)
	roots := slices.DeleteFunc(t.locate(chain.Roots...), func(root string) bool {
		return withinAny(root, systemFolders) || chain.Marker != "" && matches(root, chain.Marker) == nil
	})
	if len(roots) == 0 {
		return nil
	}
	for _, root := range roots {
		secrets := t.secretsIn(append(matches(root, chain.Prefixes...), root))
		for _, path := range matches(root, chain.Read...) {
			t.grantAround(path, secrets)
		}
	}
	if chain.Versions != nil {
		if err := t.copyVersions(*chain.Versions); err != nil {
			return err
		}
	}
	return fillInto(t.env, chain.Env, map[string]string{"Root": roots[0]})
}

// addProgram grants the first program that a place names, and gives its real path, or "" if there is none.
// One that npm installed needs the packages beside it.
func (t *tools) addProgram(place string) string {
	for _, file := range t.locate(place) {
		if !isProgram(file) {
			continue
		}
		if prefix, _, inPackage := strings.Cut(file, "/node_modules/"); inPackage {
			t.grantAround(prefix+"/node_modules", t.secretsIn([]string{filepath.Dir(prefix)}))
			return file
		}
		if !withinAny(file, systemFolders) && readStart(file, 2) == "#!" && t.withhold(file) {
			continue
		}
		t.grantAround(file, nil)
		return file
	}
	return ""
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// matches gives the paths in a folder that some globs match.
func matches(folder string, globs ...string) []string {
	var paths []string
	for _, glob := range globs {
		found, _ := doublestar.Glob(os.DirFS(folder), glob) // A glob that is not valid matches nothing.
		for _, path := range found {
			paths = append(paths, filepath.Join(folder, path))
		}
	}
	return paths
}

func (t *tools) secretsIn(prefixes []string) []string {
	var secrets []string
	for _, prefix := range prefixes {
		for _, name := range t.known.Secrets {
			if path := filepath.Join(prefix, name); exists(path) {
				secrets = append(secrets, withoutLinks(path))
			}
		}
		for _, name := range t.known.Suspects {
			if path := filepath.Join(prefix, name); t.withhold(path) {
				secrets = append(secrets, withoutLinks(path))
			}
		}
	}
	return secrets
}

var (
	assignment    = regexp.MustCompile(`(?m)(?:set -\w+ +(\w+) +|([\w.-]+) *= *)["']?([^\s"'$(]+)`)
	passwordInURL = regexp.MustCompile(`://[^/\s:@]+:[^/\s@$]+@`)
)

// withhold reports whether a script or a file of settings sets a secret, and if so notes that it is left out.
func (t *tools) withhold(path string) bool {
	text := readStart(path, settingsSize)
	setsSecret := func(found []string) bool { return detect.SecretName(found[1]+found[2]) && !detect.IsPath(found[3]) }
	if !passwordInURL.MatchString(text) && !slices.ContainsFunc(assignment.FindAllStringSubmatch(text, -1), setsSecret) {
		return false
	}
	if !slices.Contains(t.withheld, path) {
		t.withheld = append(t.withheld, path)
	}
	return true
}

// grantAround grants a path, or if it holds a secret, all else in it. A link is never granted, since it may lead anywhere.
func (t *tools) grantAround(path string, secrets []string) {
	if withinAny(path, secrets) || !t.grantable(path) {
		return
	}
	if !slices.ContainsFunc(secrets, func(secret string) bool { return within(secret, path) }) {
		t.read = slices.DeleteFunc(t.read, func(inner string) bool { return within(inner, path) })
		t.read = append(t.read, path)
		return
	}
	entries, _ := os.ReadDir(path) // What cannot be listed is not granted.
	for _, entry := range entries {
		t.grantAround(filepath.Join(path, entry.Name()), secrets)
	}
}

func (t *tools) grantable(path string) bool {
	if t.visible(path) || t.tooWide(path) || slices.Contains(t.shared, path) || !printable(path) {
		return false
	}
	if within(t.untrusted, path) || within(path, t.behestHome) {
		return false
	}
	target, ok := t.resolve(path)
	return ok && target == path
}

// visible reports whether the sandbox has all of a path.
func (t *tools) visible(path string) bool {
	return withinAny(path, systemFolders) || withinAny(path, t.read)
}

var plainVersion = regexp.MustCompile(`^[\w.+-]{1,40}$`)

// copyVersions leaves out the rest of the settings, and each tool's options, since they may hold secrets.
func (t *tools) copyVersions(table versionTable) error {
	files := t.locate(table.From...)
	if files == nil {
		return nil
	}
	var settings map[string]any
	// Settings that the tool cannot read choose no version outside the sandbox either.
	_ = toml.Unmarshal([]byte(readStart(files[0], settingsSize)), &settings)
	chosen, _ := settings[table.Table].(map[string]any)
	kept := map[string][]string{}
	for tool, choice := range chosen {
		if versions := versionsIn(choice); versions != nil && !strings.ContainsAny(tool, "[=") && !strings.Contains(tool, "://") {
			kept[tool] = versions
		}
	}
	text, err := toml.Marshal(map[string]any{table.Table: kept})
	t.files[table.To] = string(text)
	return err
}

func versionsIn(choice any) []string {
	var versions []string
	switch choice := choice.(type) {
	case string:
		if plainVersion.MatchString(choice) {
			versions = []string{choice}
		}
	case map[string]any:
		versions = versionsIn(choice["version"])
	case []any:
		for _, one := range choice {
			versions = append(versions, versionsIn(one)...)
		}
	}
	return versions
}
