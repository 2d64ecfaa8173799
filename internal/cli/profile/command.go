package profile

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"behest/internal/problem"
	"behest/internal/sandbox"
)

// Command gives the agent's command, with the person's arguments. Setup is a command that readies HOME in the sandbox,
// and then runs the words that follow it. So nothing outside the sandbox ever opens a path in a HOME that an agent has had.
func (p *Plan) Command(connectors Connectors, args []string) (setup, command []string, err error) {
	values := map[string]any{
		"Folder":     p.tools.Project,
		"Repository": isRepository(p.tools.Project),
		"Bridge":     "http://" + sandbox.ForwardAddress,
		"Model":      connectors.Fixed,
	}
	env := map[string]string{}
	maps.Copy(env, p.profile.Env)
	words := p.profile.Command[1:]
	if connectors.Fixed != "" {
		maps.Copy(env, p.profile.Model.Fixed.Env)
		words = slices.Concat(words, p.profile.Model.Fixed.Args)
	}
	script, err := p.script(env, values)
	if err != nil {
		return nil, nil, problem.Usage.Errorf("the profile %s: %w", p.profile.Name, err)
	}
	command = []string{p.word}
	for _, word := range words {
		filled, err := fill(word, values)
		if err != nil {
			return nil, nil, problem.Usage.Errorf("the profile %s: command: %w", p.profile.Name, err)
		}
		if filled != "" || word == "" {
			command = append(command, filled)
		}
	}
	return []string{"/bin/sh", "-c", script, "behest"}, append(command, args...), nil
}

func (p *Plan) script(env map[string]string, values any) (string, error) {
	seeds := map[string]string{}
	if err := fillInto(seeds, p.profile.Seed, values); err != nil {
		return "", err
	}
	if err := fillInto(env, env, values); err != nil {
		return "", err
	}
	p.tools.pass(env, p.tools.known.Pass)
	folders := map[string]bool{}
	var steps []string
	inHome := func(name string) string {
		folders[path.Join(sandbox.HomeDir, path.Dir(name))] = true
		return shellquote.Join(path.Join(sandbox.HomeDir, name))
	}
	for _, name := range slices.Sorted(maps.Keys(seeds)) {
		steps = append(steps, fmt.Sprintf("[ -s %s ] || printf %%s %s >%[1]s", inHome(name), quoted(seeds[name])))
	}
	for _, name := range slices.Sorted(maps.Keys(p.tools.files)) {
		steps = append(steps, fmt.Sprintf("printf %%s %s >%s", quoted(p.tools.files[name]), inHome(name)))
	}
	for _, name := range slices.Sorted(maps.Keys(p.tools.links)) {
		steps = append(steps, fmt.Sprintf("ln -s %s %s", quoted(p.tools.links[name]), inHome(name)))
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !variableName.MatchString(name) {
			return "", fmt.Errorf("%q cannot be the name of a variable", name)
		}
		steps = append(steps, fmt.Sprintf("export %s=%s", name, quoted(env[name])))
	}
	// The project may come first in PATH, and the setup uses only the system's programs.
	start := []string{"set -e", "given=$PATH", "PATH=" + sandbox.DefaultPath, "rm -rf " + path.Join(sandbox.HomeDir, linkFolder)}
	if len(folders) > 0 {
		start = append(start, "mkdir -p "+shellquote.Join(slices.Sorted(maps.Keys(folders))...))
	}
	return strings.Join(slices.Concat(start, steps, []string{"PATH=$given", `exec "$@"`}), "\n"), nil
}

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
