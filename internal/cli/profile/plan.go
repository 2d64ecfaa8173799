package profile

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"behest/internal/problem"
)

// TaskFolder is the folder at the top of a project where its tasks' relative paths start.
const TaskFolder = ".behest"

// Plan is how to start an agent on one machine.
type Plan struct {
	// Program is the real path of the agent's program. It is empty if only the project has one.
	Program string
	// Notes tell the person of what will not work in the sandbox.
	Notes []string

	profile *Profile
	tools   *tools
	// word starts the agent in the sandbox.
	word string
}

// Plan finds the agent, and the person's toolchains and registries.
func (p *Profile) Plan(m *Machine) (*Plan, error) {
	t := newTools(m)
	for _, chain := range slices.Concat(t.known.Toolchains, p.Installations) {
		if err := t.add(chain); err != nil {
			return nil, problem.Usage.Errorf("the profile %s: %w", p.Name, err)
		}
	}
	plan := &Plan{profile: p, tools: t, word: p.Command[0]}
	if strings.Contains(plan.word, "/") {
		plan.Program = t.addProgram(plan.word)
		plan.word = plan.Program
	} else {
		plan.Program = t.addProgram("@" + plan.word)
	}
	for _, path := range t.withheld {
		plan.Notes = append(plan.Notes, fmt.Sprintf("%s seems to set a secret, so the agent has neither it nor the links beside it.", path))
	}
	t.env["PATH"] = t.searchPath()
	if plan.Program == "" && !plan.inProject() {
		return nil, plan.notInstalled()
	}
	withheld, err := t.addRegistries()
	for _, name := range withheld {
		plan.Notes = append(plan.Notes, fmt.Sprintf("The address of %s may hold a credential, so the agent's tools are not told of it.", name))
	}
	return plan, err
}

// inProject reports whether the agent is in a part of PATH that comes with the copy.
func (p *Plan) inProject() bool {
	return slices.ContainsFunc(filepath.SplitList(p.tools.env["PATH"]), func(folder string) bool {
		return within(folder, p.tools.Project) && isProgram(filepath.Join(folder, p.word))
	})
}

func (p *Plan) notInstalled() error {
	lines := append([]string{fmt.Sprintf("%s was not found: no program `%s` is in PATH", p.profile.Title, p.profile.Command[0])}, p.Notes...)
	if p.profile.Install != "" {
		lines = append(lines, "To install it: "+p.profile.Install)
	}
	return problem.Usage.Errorf("%s", strings.Join(lines, "\n"))
}

// Shows reports whether a sandbox with these folders has the agent's program.
func (p *Plan) Shows(folders []string) bool {
	return p.Program == "" || withinAny(p.Program, slices.Concat(systemFolders, folders))
}
