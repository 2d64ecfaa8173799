package task

import (
	"maps"
	"slices"

	"behest/internal/kernel/decision"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
	"behest/internal/record/act"
)

// Contracts reads the Acts, by name, of a task or of a file such as `use` takes. It also gives a task's own policy.
func Contracts(file source.File, env Env) (map[string]*act.Contract, []*decision.Rule, error) {
	r := env.reader(syntax.Options{Path: file.Path, Others: file.Others})
	top := r.Parse(file.Text)
	if top.Has("purpose", "steps") {
		return taskContracts(file, env)
	}
	w := newWorkflow(r.withInputs(&syntax.Inputs{}))
	if top != nil {
		w.useFile(file.Path, file.Text)
	}
	return byName(w.contracts), nil, r.Err()
}

func taskContracts(file source.File, env Env) (map[string]*act.Contract, []*decision.Rule, error) {
	issued, _, err := Check(file, Given{}, env)
	if err != nil {
		return nil, nil, err
	}
	if issued.Workflow == nil {
		return byName(issued.Offer), issued.Policy, nil
	}
	return byName(issued.Workflow.Acts), issued.Policy, nil
}

// byName keys each Act by its own name. Of two with one name, it keeps the one whose present key sorts first.
func byName(contracts map[string]*act.Contract) map[string]*act.Contract {
	named := map[string]*act.Contract{}
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(contracts))) {
		named[contracts[key].Name] = contracts[key]
	}
	return named
}
