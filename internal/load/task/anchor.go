package task

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	"behest/internal/kernel/schema"
	"behest/internal/load/permit"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
)

// Anchored makes absolute, from a person's working folder, each input that they typed and that the task takes for a path.
// That is one with which a path begins, and which is the later part of none. All else stays as it was typed,
// and so does an input whose type would not take the absolute path, such as a number, a list or one of a few names.
func (g Given) Anchored(file source.File, dir string) Given {
	if !filepath.IsAbs(dir) || dir == filepath.Dir(file.Path) || len(g.Texts) == 0 {
		return g
	}
	finder := &pathFinder{others: file.Others, known: map[string]*pathUses{}}
	uses := finder.ofTask(file.Path, file.Text)
	g.Texts = maps.Clone(g.Texts)
	declared := declaredInputs(file)
	for name, text := range g.Texts {
		if !uses.begins[name] || uses.continues[name] || text == "" || filepath.IsAbs(text) {
			continue
		}
		absolute := filepath.Join(dir, text)
		s, err := schema.New(declared[name])
		if err != nil || s.Check(absolute) == nil {
			g.Texts[name] = absolute
		}
	}
	return g
}

// declaredInputs gives the schema of each input of a task.
func declaredInputs(file source.File) map[string]any {
	r := syntax.NewReader(syntax.Options{Path: file.Path, Others: file.Others, Scrutiny: syntax.RefuseNone})
	top := r.Parse(file.Text)
	if !top.IsMap() {
		return nil
	}
	return shapeOf(r.Schema(top.Get("input")).Source()).properties()
}

// pathUses says of the inputs of a task or an Act which begin a path, and which come later in one.
type pathUses struct{ begins, continues map[string]bool }

func newPathUses() *pathUses {
	return &pathUses{begins: map[string]bool{}, continues: map[string]bool{}}
}

var inputHole = regexp.MustCompile(`\$\{\{\s*input\.(\w+)\s*\}\}`)

// add notes the inputs in each text inside n. Each text is a path or, if later is set, a later part of one.
func (u *pathUses) add(n *syntax.Node, later bool) {
	if n == nil {
		return
	}
	n.Walk(func(inner *syntax.Node) {
		text, _ := inner.Value.(string)
		for _, at := range inputHole.FindAllStringSubmatchIndex(text, -1) {
			name := text[at[2]:at[3]]
			if at[0] == 0 && !later && (at[1] == len(text) || text[at[1]] == '/') {
				u.begins[name] = true
			} else {
				u.continues[name] = true
			}
		}
	})
}

// pathFinder follows inputs through the Acts and the tasks that they are passed to. It goes by form alone, and leaves mistakes to the loader.
type pathFinder struct {
	others map[string][]byte
	// known holds the tasks that have been met, by path.
	known map[string]*pathUses
}

func (f *pathFinder) ofTask(path string, text []byte) *pathUses {
	if known := f.known[path]; known != nil {
		return known
	}
	uses := newPathUses()
	f.known[path] = uses
	r := syntax.NewReader(syntax.Options{Path: path, Others: f.others, Scrutiny: syntax.RefuseNone})
	top := r.Parse(text)
	if !top.IsMap() {
		return uses
	}
	for _, key := range []string{"read", "write", "direct"} {
		uses.add(top.Get("sandbox").Get(key), false)
	}
	acts := f.actsOf(r, top)
	for _, key := range []string{"permits", "steps"} {
		if top.Has(key) {
			top.Get(key).Walk(func(n *syntax.Node) {
				uses.addArguments(n)
				uses.addPassed(n.Get("with"), f.callee(r, n, acts))
			})
		}
	}
	return uses
}

// actsOf reads the Acts that a task defines or uses.
func (f *pathFinder) actsOf(r *syntax.Reader, top *syntax.Node) map[string]*pathUses {
	defined := r.Pairs(top.Get("acts"))
	for _, item := range r.Several(top.Get("use")) {
		for _, path := range filesMatching(r, item) {
			defined = append(defined, actsIn(r.Include(path), path, f.others[path])...)
		}
	}
	acts := map[string]*pathUses{}
	for _, n := range defined {
		acts[n.Name] = newPathUses()
		n.Walk(acts[n.Name].addArguments)
	}
	return acts
}

// callee gives the uses of the Act or the task that a step starts, or nil.
func (f *pathFinder) callee(r *syntax.Reader, step *syntax.Node, acts map[string]*pathUses) *pathUses {
	if !step.Has("with") {
		return nil
	}
	if step.Has("task") {
		child := r.Path(step.Get("task"))
		return f.ofTask(child, f.others[child])
	}
	if !step.Has("act") {
		return nil
	}
	name, _ := step.Get("act").Value.(string)
	return acts[name]
}

// addArguments notes the paths in n, if it is a permit or a call of `files`, or a constraint with `under`.
func (u *pathUses) addArguments(n *syntax.Node) {
	u.add(n.Get("under"), false)
	if !n.Has("op") {
		return
	}
	op, _ := n.Get("op").Value.(string)
	for _, argument := range permit.PathArguments(op) {
		u.add(n.Get("args").Get(argument), false)
	}
}

// addPassed notes what a step passes to the inputs that its callee takes for paths.
func (u *pathUses) addPassed(with *syntax.Node, callee *pathUses) {
	if callee == nil {
		return
	}
	for _, name := range slices.Collect(maps.Keys(callee.begins)) {
		u.add(with.Get(name), false)
	}
	for _, name := range slices.Collect(maps.Keys(callee.continues)) {
		u.add(with.Get(name), true)
	}
}
