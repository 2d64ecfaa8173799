// Package load reads task files and the operator's file into kernel values.
// Whatever is wrong comes back as [Problems], each with a line and a next step.
// Start at [Task] or [Config].
package load

import (
	"errors"
	"time"

	"behest/internal/kernel/operation"
	"behest/internal/record/act"
)

// Setting is the home in which a file is read.
type Setting struct {
	Config  *Operator
	Catalog Catalog
	Now     time.Time
	// Folders, if set, says why the task's sandbox would be refused, which becomes a warning.
	Folders func(*act.Sandbox) error
	// Stored says that the home took the task earlier, so that a misreading in its prose is let pass.
	Stored bool
}

func (s Setting) grants(path string) *grants {
	g := &grants{reader: &reader{path: path, home: s.Config.userHome, now: s.Now}, config: s.Config, checkFolders: s.Folders, drafts: map[string]*checkedTask{}}
	if s.Stored {
		g.scrutiny = refuseDecisive
	}
	if s.Catalog != nil {
		g.catalog = func(connector string) ([]*operation.Spec, map[string]string, error) {
			ops, setAside, err := s.Catalog(connector)
			if _, is := errors.AsType[Outage](err); is {
				g.outage = err
			}
			return ops, setAside, err
		}
	}
	return g
}
