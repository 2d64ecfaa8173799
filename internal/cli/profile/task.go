package profile

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"behest/internal/load/source"
	"behest/internal/workspace"
)

// Task makes the profile's task for the project, and notes what will not work under it. It is the same for as long as the
// machine and the project are. It is not on disk: its path says where relative paths start, and how to read it.
func (p *Plan) Task(ctx context.Context, connectors Connectors) (source.File, error) {
	project := p.tools.Project
	found, err := survey(ctx, project, p.tools.behestHome)
	if err != nil {
		return source.File{}, err
	}
	for _, environment := range found.environments {
		if interpreter := p.tools.missingInterpreter(environment); interpreter != "" {
			note := "%s leads to %s, which is not among your toolchains, so the agent lacks it. If it is yours, add its folder to PATH."
			p.Notes = append(p.Notes, fmt.Sprintf(note, filepath.Join(environment, "bin", "python"), interpreter))
		}
	}
	p.noteExposed(found)
	form, err := data.ReadFile("data/task.tmpl")
	if err != nil {
		return source.File{}, err
	}
	text, err := fill(string(form), map[string]any{
		"Purpose":    fmt.Sprintf("Work on %s with %s", strings.Map(plainRune, filepath.Base(project)), p.profile.Title),
		"Units":      connectors.Units,
		"Connectors": connectors.Names,
		"Hide":       found.hide,
		"Private":    found.private,
		"Read":       slices.Sorted(slices.Values(p.tools.read)),
		"Env":        p.tools.env,
	})
	if err != nil {
		return source.File{}, err
	}
	file := source.File{Path: filepath.Join(project, TaskFolder, "(behest "+p.profile.Name+" --print-task)"), Text: []byte(text)}
	if !p.profile.Task.IsZero() {
		file.Text, err = layOver(file.Text, &p.profile.Task)
	}
	return file, err
}

func (p *Plan) noteExposed(found findings) {
	for _, secret := range found.exposed {
		const note = "The agent can read %s. It cannot be hidden, since git's history has it as it is now; change the secrets in it."
		p.Notes = append(p.Notes, fmt.Sprintf(note, secret))
	}
}

// NoteShownSecrets notes the likely secrets that the profile's task would hide, and that a project's own does not.
func (p *Plan) NoteShownSecrets(ctx context.Context, hide []string) error {
	found, err := survey(ctx, p.tools.Project, p.tools.behestHome)
	if err != nil {
		return err
	}
	p.noteExposed(found)
	for _, secret := range (workspace.Rules{Hide: hide}).Shown(found.secrets) {
		if exists(filepath.Join(p.tools.Project, secret)) {
			p.Notes = append(p.Notes, fmt.Sprintf("%s may hold a secret, and the project's task does not have it under sandbox.hide.", secret))
		}
	}
	return nil
}

// taskText writes a text so that a task reads it as it is, and no part of it as an expression.
func taskText(text string) string {
	return strconv.Quote(strings.ReplaceAll(text, "${{", "${{ '${{' }}"))
}

func layOver(task []byte, over *yaml.Node) ([]byte, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(task, &document); err != nil {
		return nil, err
	}
	merge(document.Content[0], over)
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(&document); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return text.Bytes(), err
}

// merge joins mappings key by key and lists end to end. Any other value of over's replaces the one under it.
func merge(under, over *yaml.Node) {
	switch {
	case under.Kind == yaml.SequenceNode && over.Kind == yaml.SequenceNode:
		under.Content = append(under.Content, over.Content...)
	case under.Kind == yaml.MappingNode && over.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(over.Content, 2) {
			if old := valueOf(under, pair[0].Value); old != nil {
				merge(old, pair[1])
			} else {
				under.Content = append(under.Content, pair...)
			}
		}
	default:
		*under = *over
	}
}

func valueOf(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}
