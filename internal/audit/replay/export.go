package replay

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"
	"golang.org/x/mod/sumdb/tlog"

	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/panics"
	"behest/internal/record/entry"
)

// Export is a verified export, as a [Source]. It keeps only where each entry lies in the file.
type Export struct {
	ledger.Verification
	file  io.ReaderAt
	trees map[string][]extent
	runs  []index.Summary
}

// extent is where an entry and its payload lie. Both are on one line, the entry first.
type extent struct {
	start                  int64
	entry, payload, length int32
}

// OpenExport verifies an export, and gives an error unless it is sound.
func OpenExport(file io.ReaderAt, anchors ledger.Anchors) (*Export, error) {
	x := &Export{file: file, trees: map[string][]extent{}}
	verified := make(chan ledger.Verification, 1)
	go func() {
		defer panics.Recover(func(err error) { verified <- ledger.Verification{Problem: err.Error()} })
		verified <- ledger.Verify(io.NewSectionReader(file, 0, math.MaxInt64), anchors)
	}()
	err := x.index()
	x.Verification = <-verified
	if !x.OK {
		return nil, fmt.Errorf("the export does not verify: %s", x.Problem)
	}
	return x, err
}

func (x *Export) index() error {
	lines := bufio.NewScanner(io.NewSectionReader(x.file, 0, math.MaxInt64))
	lines.Buffer(make([]byte, 1<<20), 2*ledger.MaxPayload)
	var start, next int64
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n, token, err := bufio.ScanLines(data, atEOF)
		start = next
		next += int64(n)
		return n, token, err
	})
	for lines.Scan() {
		text := string(lines.Bytes())
		head := gjson.Get(text, "entry")
		payload := gjson.Get(text, "payload")
		if !head.Exists() {
			continue
		}
		id := head.Get("tree").Str
		at := extent{start: start + int64(head.Index), entry: int32(len(head.Raw)), length: int32(len(head.Raw))}
		if payload.Index > head.Index {
			at.payload = int32(payload.Index - head.Index)
			at.length = at.payload + int32(len(payload.Raw))
		}
		if x.trees[id] == nil && id != entry.HomeTree {
			var e entry.Entry
			if err := json.Unmarshal([]byte(head.Raw), &e); err != nil {
				return err
			}
			x.runs = append(x.runs, index.Summary{Run: e.Run, Issuer: e.By, IssuedAt: e.At})
		}
		id = strings.Clone(id)
		x.trees[id] = append(x.trees[id], at)
	}
	slices.SortStableFunc(x.runs, func(a, b index.Summary) int { return b.IssuedAt.Compare(a.IssuedAt) })
	return lines.Err()
}

// Runs lists the first run of each tree, newest first, with its issuer and time.
func (x *Export) Runs(f index.Filter) ([]index.Summary, error) {
	return slices.DeleteFunc(slices.Clone(x.runs), func(s index.Summary) bool { return f.Issuer != "" && s.Issuer != f.Issuer }), nil
}

// Records gives a page of a tree's entries after a given one: at most limit, and fewer where payloads are large.
func (x *Export) Records(tree string, after int64, limit int) (records []*ledger.Record, err error) {
	const pageBytes = 16 << 20
	all := x.trees[tree]
	size := 0
	for i := int(after); i < len(all) && len(records) < limit && size < pageBytes; i++ {
		data := make([]byte, all[i].length)
		if n, err := x.file.ReadAt(data, all[i].start); n < len(data) {
			return nil, err
		}
		r := &ledger.Record{Line: data[:all[i].entry]}
		r.Hash = tlog.RecordHash(r.Line).String()
		if all[i].payload > 0 {
			r.Payload = data[all[i].payload:]
		}
		if err := json.Unmarshal(r.Line, &r.Entry); err != nil {
			return nil, err
		}
		records = append(records, r)
		size += len(data)
	}
	return records, nil
}
