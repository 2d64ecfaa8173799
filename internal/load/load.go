// Package load reads task files and the operator's file into kernel values.
// Whatever is wrong comes back as [Problems], each with a line and a next step.
// Start at [Task] or [Config].
package load

import "time"

// Setting is the home in which a file is read.
type Setting struct {
	Config  *Operator
	Catalog Catalog
	Now     time.Time
}

func (s Setting) grants(path string) *grants {
	return &grants{reader: &reader{path: path, home: s.Config.userHome, now: s.Now}, config: s.Config, catalog: s.Catalog, drafts: map[string]*checkedTask{}}
}
