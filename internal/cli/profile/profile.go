// Package profile makes the task and the command with which `behest claude` starts a coding agent in a project.
// What it knows of agents, toolchains, registries and secrets is in the folder data. Start at [Load], then [Profile.Plan].
//
// An earlier agent may have written anything in the project. So no file there is run, and no path through it leads to a grant.
package profile

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v4"

	"behest/internal/problem"
)

//go:embed data
var data embed.FS

const builtInFolder = "data/profiles"

var (
	profileName  = regexp.MustCompile(`^[a-z][a-z0-9-]{0,27}$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// Profile is how to start one agent.
type Profile struct {
	Name string `yaml:"-"`

	Title   string   `yaml:"title"`
	Command []string `yaml:"command"`
	// Install is the command that installs it, for a person who does not have it.
	Install       string      `yaml:"install"`
	Installations []toolchain `yaml:"installations"`
	Model         *Model      `yaml:"model"`
	// Env and Seed are part of the command, and so hold under a project's own task too. A seed is written if HOME lacks it.
	Env  map[string]string `yaml:"env"`
	Seed map[string]string `yaml:"seed"`
	// Task is laid over the task that is made for the project.
	Task yaml.Node `yaml:"task"`
}

// Names lists the built-in profiles, and then the others that a folder has.
func Names(folder string) []string {
	builtIn, _ := data.ReadDir(builtInFolder)
	own, _ := os.ReadDir(folder) // Most homes have no such folder.
	var names []string
	for _, entry := range slices.Concat(builtIn, own) {
		name, isYAML := strings.CutSuffix(entry.Name(), ".yaml")
		if isYAML && profileName.MatchString(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// Load reads a profile from a folder, or else the built-in one of that name.
func Load(folder, name string) (*Profile, error) {
	file := filepath.Join(folder, name+".yaml")
	text, err := os.ReadFile(file)
	if err != nil && (errors.Is(err, fs.ErrNotExist) || !exists(folder)) {
		text, err = data.ReadFile(builtInFolder + "/" + name + ".yaml")
	}
	if err != nil {
		return nil, err
	}
	p := &Profile{Name: name, Title: name}
	if err := decode(text, p); err != nil {
		return nil, problem.Usage.Errorf("%s is not a profile: %w", file, err)
	}
	if err := p.check(); err != nil {
		return nil, problem.Usage.Errorf("%s: %w", file, err)
	}
	return p, nil
}

func (p *Profile) check() error {
	if len(p.Command) == 0 || p.Command[0] == "" {
		return errors.New("a profile needs a command, such as `command: [my-agent]`")
	}
	if !p.Task.IsZero() && p.Task.Kind != yaml.MappingNode {
		return errors.New("task must hold the keys of a task")
	}
	for path := range p.Seed {
		if !filepath.IsLocal(path) {
			return fmt.Errorf("the seed %q must be a path inside HOME", path)
		}
	}
	if p.Model == nil {
		return nil
	}
	return p.Model.check()
}

func decode(text []byte, into any) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	return decoder.Decode(into)
}

// builtIn reads one of the embedded files, all of which the tests load.
func builtIn[T any](name string) T {
	var into T
	text, err := data.ReadFile("data/" + name)
	if err != nil {
		panic(err)
	}
	if err := decode(text, &into); err != nil {
		panic(name + ": " + err.Error())
	}
	return into
}

// fill fills in a template from a profile or the data.
func fill(text string, values any) (string, error) {
	t, err := template.New("").Funcs(template.FuncMap{"json": jsonText, "text": taskText}).Option("missingkey=error").Parse(text)
	if err != nil {
		return "", err
	}
	var filled strings.Builder
	err = t.Execute(&filled, values)
	return filled.String(), err
}

// fillInto fills in each of some templates, and stores it under the same key.
func fillInto(into, templates map[string]string, values any) error {
	for key, text := range templates {
		filled, err := fill(text, values)
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		into[key] = filled
	}
	return nil
}

// jsonText writes a string as JSON and TOML both read it.
func jsonText(text string) string {
	quoted, _ := json.Marshal(text) // Every string can be written.
	return string(quoted)
}
