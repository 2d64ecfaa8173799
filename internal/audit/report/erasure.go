package report

import (
	"strconv"
	"strings"
	"time"

	"behest/internal/kernel/value"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Erasure is the record of what was erased of a tree.
type Erasure struct {
	Run         string    `json:"run"`
	At          time.Time `json:"at"`
	By          string    `json:"by,omitempty" doc:"Absent where its retain ran out."`
	Payloads    int       `json:"payloads"`
	Memory      int       `json:"memory" doc:"The values in memory that the tree wrote last."`
	Credentials int       `json:"credentials" doc:"Those of its own that were still held."`
	NotCovered  []string  `json:"not_covered"`
}

// Retention says when a tree is erased with nobody asking.
type Retention struct {
	Retain  string    `json:"retain" doc:"How long it is kept after its first run ends."`
	Default bool      `json:"default,omitempty" doc:"It is that of behest.yaml, since the task names none."`
	EraseAt time.Time `json:"erase_at,omitzero" doc:"Absent while the tree is live or still needed."`
}

func retentionOf(t *tree.Tree) *Retention {
	root := t.Runs[entry.RunID(t.ID)]
	if root.Retain == 0 {
		return nil
	}
	return &Retention{Retain: value.FormatDuration(root.Retain), Default: root.RetainIsDefault, EraseAt: t.EraseAt()}
}

// String says how long the tree is kept, and on whose word.
func (r *Retention) String() string {
	if r.Default {
		return r.Retain + " after it ends, by the default in behest.yaml"
	}
	return r.Retain + " after it ends"
}

var notCovered = map[string]string{
	"backups":   "backups and snapshots made earlier, and blocks that the disk or a database server has yet to reuse",
	"exports":   "exports and other output saved earlier",
	"upstreams": "what its calls sent to other systems or wrote to files",
	"copies":    "what other runs read of its memory, and the inputs kept with a key or a schedule",
	"entries":   "its entries, which hold times and the names of people, steps and operations, and the totals of its role's budget",
	"logs":      "what an upstream with `log: true` wrote to the server's log",
	"postgres":  "old versions of its rows, with its encrypted key, in PostgreSQL's files, write-ahead log, archives and replicas",
	"nodes":     "what other nodes hold of it in memory, and no longer give out",
}

// OfErasure reads the entry that erased a tree.
func OfErasure(e entry.Entry) Erasure {
	r := Erasure{Run: e.Run, At: e.At, By: e.By}
	for _, code := range e.Codes {
		name, text, _ := strings.Cut(code, "=")
		n, _ := strconv.Atoi(text)
		switch {
		case name == "payloads":
			r.Payloads = n
		case name == "memory":
			r.Memory = n
		case name == "credentials":
			r.Credentials = n
		case name == "unrevoked" && n > 0:
			const unrevoked = " of its credentials, which could not be revoked and are valid at their providers until they expire"
			r.NotCovered = append(r.NotCovered, text+unrevoked)
		case name == "not_covered":
			for what := range strings.SplitSeq(text, ",") {
				r.NotCovered = append(r.NotCovered, notCovered[what])
			}
		}
	}
	return r
}
