package task

import (
	"errors"
	"time"

	"behest/internal/kernel/operation"
	"behest/internal/load/config"
	"behest/internal/load/permit"
	"behest/internal/load/syntax"
	"behest/internal/record/act"
)

// Env is what a task is checked against.
type Env struct {
	Config  *config.Config
	Catalog permit.Catalog
	Now     time.Time
	// Folders, if set, says why the task's sandbox would be refused, which becomes a warning.
	Folders func(*act.Sandbox) error
	// Stored says that the home took the task earlier, so that a misreading in its prose is let pass.
	Stored bool
}

// reader reads one file in an [Env].
type reader struct {
	*syntax.Reader
	env Env
	// ancestors lists the tasks that start this one, and drafts holds each task that a step starts, once it is checked.
	ancestors []string
	drafts    map[string]*draft
	// started marks a task that a step is starting. Its own children were checked with the root.
	started bool
}

// reader gives one whose error is the [permit.Outage], should the catalog meet one.
func (e Env) reader(o syntax.Options) *reader {
	if e.Stored && o.Scrutiny == syntax.RefuseAll {
		o.Scrutiny = syntax.RefuseDecisive
	}
	file := syntax.NewReader(o)
	if catalog := e.Catalog; catalog != nil {
		e.Catalog = func(connector string) ([]*operation.Spec, map[string]string, error) {
			ops, setAside, err := catalog(connector)
			if _, is := errors.AsType[permit.Outage](err); is {
				file.Abort(err)
			}
			return ops, setAside, err
		}
	}
	return &reader{Reader: file, env: e, drafts: map[string]*draft{}}
}

// withInputs gives a reader of the same file that fills ${{ }} from in.
func (r reader) withInputs(in *syntax.Inputs) *reader {
	r.Reader = r.WithInputs(in)
	return &r
}

// grants gives a reader of one grant in this file.
func (r *reader) grants(holder permit.Holder, names permit.Names) *permit.Reader {
	return permit.NewReader(r.Reader, permit.Options{
		Holder:  holder,
		Home:    r.env.Config,
		Catalog: r.env.Catalog,
		Now:     r.env.Now,
		Names:   names,
	})
}
