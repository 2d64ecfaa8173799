package why

import (
	"cmp"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	"behest/internal/kernel/grant"
	"behest/internal/load/permit"
	"behest/internal/record/entry"
	"behest/internal/server/home"
)

// role gives the name and line of each permit that a role had in one version of the operator's file.
// The rest of that file is for owners only.
func (rd *reading) role(name, version string) (permits []*grant.Permit) {
	var file struct {
		Roles map[string]struct{ Permits []yaml.Node }
	}
	// The recorded text has had its secrets cut out, and if that broke it there is no line to give.
	_ = yaml.Unmarshal([]byte(rd.config(version)), &file)
	var taken []string
	for _, n := range file.Roles[name].Permits {
		var written struct{ Name, Op string }
		_ = n.Decode(&written)
		p := &grant.Permit{Name: cmp.Or(written.Name, permit.FreshName(written.Op, taken)), Line: fmt.Sprintf("%s:%d", home.Config, n.Line)}
		permits = append(permits, p)
		taken = append(taken, p.Name)
	}
	return permits
}

// config is the text of a version of the operator's file, or empty if the home had none.
func (rd *reading) config(version string) (text string) {
	if rd.home == nil {
		rd.home = rd.cache.newReading(entry.HomeTree)
	}
	versions, err := rd.cache.configurations()
	rd.fail(err)
	for _, e := range slices.Backward(versions) {
		if configured := *payload[map[string]any](rd.home, e); configured["version"] == version {
			text, _ = configured["text"].(string)
			break
		}
	}
	rd.fail(rd.home.err)
	return text
}
