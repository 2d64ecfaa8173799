package report

import (
	"maps"
	"regexp"
	"slices"
	"time"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// RequestDetail is a request, open or closed, with more than a list of them holds.
type RequestDetail struct {
	Request
	State   string    `json:"state" enum:"open,approved,denied,answered,lapsed,closed"`
	Fields  []Field   `json:"fields" doc:"The whole of args, field by field."`
	Answers []Reply   `json:"answers,omitempty"`
	Call    *HeldCall `json:"call,omitempty"`
}

// Field is an argument, or one field of it, with where it came from.
type Field struct {
	Name    string   `json:"name"`
	Value   any      `json:"value"`
	Sources []Source `json:"sources"`
}

// Source is a class of origin, and the entry that supplied it.
type Source struct {
	Class string `json:"class"`
	Entry int64  `json:"entry"`
	Op    string `json:"op,omitempty" doc:"The operation whose result it is."`
	By    string `json:"by,omitempty"`
}

// Reply is one person's answer.
type Reply struct {
	By string    `json:"by"`
	At time.Time `json:"at"`
	entry.Answered
}

// HeldCall is the call that a request is about, as it was first decided and as it stands.
type HeldCall struct {
	State   string            `json:"state"`
	Effect  operation.Effect  `json:"effect,omitempty"`
	Charges map[string]string `json:"charges,omitempty"`
	Request string            `json:"request,omitempty" doc:"Another request about it, which is open now."`
}

// OfRequestDetail reports on a request in any state.
func OfRequestDetail(s *ledger.Snapshot, r *tree.Request) (RequestDetail, error) {
	d := RequestDetail{State: string(r.State)}
	if e := r.Effect; e != nil {
		var first struct {
			Effect  operation.Effect
			Charges []operation.Charge
		}
		if err := s.Outline(e.CallEntry, &first); err != nil {
			return d, err
		}
		d.Call = &HeldCall{State: string(e.State), Effect: first.Effect, Charges: map[string]string{}}
		for _, charge := range first.Charges {
			d.Call.Charges[charge.Meter] = charge.Amount.String()
		}
		if e.Request != nil && e.Request != r && e.Request.State == tree.RequestOpen {
			d.Call.Request = e.Request.ID
		}
	}
	if r.State == tree.RequestOpen && !s.Now.Before(r.Lapses) {
		d.State = string(tree.RequestLapsed)
	}
	for _, a := range r.Answers {
		d.Answers = append(d.Answers, Reply{a.By, a.At, *a.Answered})
	}
	d.Request = OfRequest(s.Tree.Runs[r.Run], r, s.Now)
	d.Fields = Fields(valuesOf(r))
	return d, nil
}

var plainKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// mostFields is the size past which an object is one value, and not a row for each field.
const mostFields = 30

// Fields lists an object's fields, and those of the small objects in it. A key that is not plain is quoted, so none passes for a path.
func Fields(object origin.Value) []Field {
	all := []Field{}
	var list func(prefix string, object origin.Value, depth int)
	list = func(prefix string, object origin.Value, depth int) {
		fields, _ := object.V.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			name := prefix + key
			field := origin.Value{V: fields[key], Label: object.Label.Field(key)}
			if !plainKey.MatchString(key) {
				name = prefix + value.Text(key)
			}
			if inner, _ := field.V.(map[string]any); len(inner) > 0 && len(inner) <= mostFields && depth < 2 {
				list(name+".", field, depth+1)
				continue
			}
			row := Field{Name: name, Value: field.V, Sources: []Source{}}
			for class, seq := range field.Label.All() {
				if seq != 0 {
					row.Sources = append(row.Sources, Source{Class: origin.Names[class], Entry: seq})
				}
			}
			all = append(all, row)
		}
	}
	list("", object, 0)
	return all
}

// NameSources says which operation or person is behind each source.
func (d *RequestDetail) NameSources(view *ledger.View) error {
	named := map[int64]*ledger.Record{}
	for _, f := range d.Fields {
		for i, s := range f.Sources {
			if named[s.Entry] == nil {
				page, err := view.Outlines(entry.TreeOf(d.ID), s.Entry-1, 1)
				if err != nil {
					return err
				}
				named[s.Entry] = &ledger.Record{}
				if len(page) > 0 {
					named[s.Entry] = page[0]
				}
			}
			if e := named[s.Entry]; e.Kind == entry.CallOutcome || e.Kind == entry.CallLate {
				f.Sources[i].Op = e.Op
			} else if s.Class == origin.Names[origin.Person] {
				f.Sources[i].By = e.By
			}
		}
	}
	return nil
}
