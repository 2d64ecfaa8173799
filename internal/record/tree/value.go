package tree

import (
	"fmt"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

// Payloads gives back the whole payload of an entry that has been applied.
type Payloads interface {
	Payload(seq int64) (any, error)
}

// Cache holds what one tree has taken from its payloads. It may let go of anything at any time.
type Cache interface {
	Get(Key) (any, bool)
	// Put is told about how many bytes of memory v takes.
	Put(key Key, v any, bytes int)
	// Remove says that the tree is unlikely to ask again.
	Remove(Key)
}

// Key names one value in one entry's payload.
type Key struct {
	entry int64
	part  part
	// field is that of the source whose rows these are.
	field value.Field
}

// part is which of a payload's values is meant.
type part uint8

const (
	partCall    part = iota // an [entry.Call]
	partReasons             // why a call was refused
	partRows                // the rows of an outcome that hold a field
	partFields              // the fields of a successful outcome
	partError               // the text of a failed outcome
	partInput               // the input of a step or a request
	partResult              // the result of a step, a program or a run
	partUndo                // the input of a compensation
	partSignal              // the data of a signal
	partGist                // a [Gist]
)

// maxInline is the longest JSON that the fold keeps of a result. To read so little back would cost more than to keep it.
const maxInline = 256

// values reads a tree's values when they are needed.
type values struct {
	payloads Payloads
	cache    Cache
	// err is the first failure to read one.
	err error
}

// Err is the first failure to read a value since [Tree.ClearErr]. Such a read gives an empty value,
// so whoever lends the tree out must then throw away all that was worked out from it.
func (t *Tree) Err() error { return t.values.err }

// ClearErr begins a new use of the tree.
func (t *Tree) ClearErr() { t.values.err = nil }

// get gives a value from the cache, or else from its entry. It gives nil if that cannot be read.
func (v *values) get(key Key) any {
	if cached, found := v.cache.Get(key); found {
		return cached
	}
	if v.err != nil {
		return nil
	}
	payload, err := v.payloads.Payload(key.entry)
	if err != nil {
		v.err = err
		return nil
	}
	taken, bytes := take(key, payload)
	if taken == nil {
		v.err = fmt.Errorf("entry %d does not hold the value that its tree refers to", key.entry)
		return nil
	}
	v.cache.Put(key, taken, bytes)
	return taken
}

// labelled gives a value from the text that the fold kept of it, if there is any. With no entry it is empty.
func (v *values) labelled(key Key, inline string) (found origin.Value) {
	if key.entry == 0 {
		return found
	}
	if inline != "" && value.Decode([]byte(inline), &found) == nil {
		return found
	}
	found, _ = v.get(key).(origin.Value)
	return found
}

// applied is an entry on its way into the fold.
type applied struct {
	*entry.Entry
	// payload lacks its large values if notes is set.
	payload any
	notes   *Notes
}

// keep caches a value of a payload that is at hand, since it will soon be needed.
func (v *values) keep(a applied, p part) {
	if a.notes != nil {
		return
	}
	key := Key{entry: a.Seq, part: p}
	taken, bytes := take(key, a.payload)
	v.cache.Put(key, taken, bytes)
}

// keepResult is keep for a result. It gives a short one as JSON, for the fold to hold, and does not cache that.
func (v *values) keepResult(a applied, p part) (inline string) {
	if a.notes != nil {
		return ""
	}
	key := Key{entry: a.Seq, part: p}
	taken, bytes := take(key, a.payload)
	const maxInlineBytes = 16 * maxInline // Nothing that takes more memory than this is worth measuring as text.
	if bytes <= maxInlineBytes {
		text, err := value.Encode(taken)
		if err == nil && len(text) <= maxInline {
			return string(text)
		}
	}
	v.cache.Put(key, taken, bytes)
	return ""
}

// take picks a value out of a payload, and estimates its memory. It gives nil if the payload has no such value.
func take(key Key, payload any) (taken any, bytes int) {
	switch key.part {
	case partCall:
		call := callIn(payload)
		return call, value.Footprint(call.Args) + labelBytes(call.Origins) + len(call.Key) + len(call.Claim)
	case partReasons:
		reasons := reasonsIn(payload)
		return reasons, reasonBytes(reasons)
	case partRows:
		outcome, ok := payload.(*entry.Outcome)
		if !ok {
			return nil, 0
		}
		return rowsOf(outcome.Result.Fields(), key.field)
	case partFields, partError, partInput, partResult, partUndo, partSignal, partGist:
	}
	labelled := labelledIn(key, payload)
	if labelled == nil {
		return nil, 0
	}
	return *labelled, value.Footprint(labelled.V) + labelBytes(labelled.Label)
}

// callIn gives an empty call for one that was refused before its arguments were recorded.
func callIn(payload any) *entry.Call {
	var call *entry.Call
	switch p := payload.(type) {
	case *entry.Decided:
		call = p.Call
	case *entry.Issued:
		call = p.Call
	}
	if call == nil {
		return &entry.Call{}
	}
	return call
}

func reasonsIn(payload any) []decision.Reason {
	switch p := payload.(type) {
	case *entry.Decided:
		return p.Reasons
	case *entry.Dropped:
		return p.Reasons
	}
	return nil
}

func labelledIn(key Key, payload any) *origin.Value {
	switch p := payload.(type) {
	case *entry.Started:
		return &p.Input
	case *entry.Asked:
		return &p.Input
	case *entry.Signalled:
		return &origin.Value{V: p.Data, Label: &origin.Label{Own: originOfSignal(key.entry, p)}}
	case *entry.Outcome:
		from := origin.Named(key.entry, p.Origins...)
		if key.part == partError {
			return &origin.Value{V: p.Result.Text(), Label: &origin.Label{Own: from}}
		}
		fields := p.Result.Fields()
		return &origin.Value{V: fields, Label: origin.OfResult(key.entry, from, fields, p.Trusted)}
	case *entry.Ended:
		if key.part == partResult {
			return p.Result
		}
		if p.Undo != nil {
			return &p.Undo.Input
		}
	}
	return nil
}

// Value is a labelled value that stays in the ledger until it is read. The zero Value reads as empty.
type Value struct {
	from   *values
	entry  int64
	part   part
	inline string
}

// Read gives the value. See [Tree.Err] for when it cannot.
func (v Value) Read() origin.Value { return v.from.labelled(v.key(), v.inline) }

func (v Value) key() Key { return Key{entry: v.entry, part: v.part} }

// refer gives a reference to a value of an entry that is being applied.
func (v *values) refer(a applied, p part) Value {
	return Value{from: v, entry: a.Seq, part: p, inline: v.keepResult(a, p)}
}

// Gist is what is known of a result without reading it again.
type Gist struct {
	// Size is its length as JSON.
	Size    int
	Origins origin.Set
	Outline string
}

// Gist gives that of the effect's result. Outline must be the same function each time.
func (e *Effect) Gist(outline func(v any) string) Gist {
	key := Key{entry: e.ResultEntry, part: partGist}
	if cached, found := e.values.cache.Get(key); found {
		return cached.(Gist)
	}
	result := e.Result()
	gist := Gist{Size: len(value.Text(result.V)), Origins: result.Label.All(), Outline: outline(result.V)}
	if e.values.err == nil {
		e.values.cache.Put(key, gist, itemBytes+len(gist.Outline))
	}
	return gist
}

// Ending is how a run or a program ended.
type Ending struct {
	Fault  *act.Fault
	Note   string
	result Value
}

func (v *values) ending(a applied) *Ending {
	ended := a.payload.(*entry.Ended)
	ending := &Ending{Fault: ended.Fault, Note: ended.Note}
	if ended.Result != nil {
		ending.result = v.refer(a, partResult)
	}
	return ending
}

// Result gives nil if there is none.
func (e *Ending) Result() *origin.Value {
	if e.result.entry == 0 {
		return nil
	}
	return new(e.result.Read())
}

// Notes is what the fold needs to know of the values that an [entry.Outline] leaves out. It is stored with the outline.
type Notes struct {
	// Size is the length of the whole payload.
	Size int `json:"size"`
	// Fingerprint and CallSize are those of the entry's call.
	Fingerprint string `json:"fingerprint,omitempty"`
	CallSize    int    `json:"call_size,omitempty"`
	// Seen is the origins of all that a program has read, the entry's result included.
	Seen origin.Set `json:"seen,omitzero"`
}

// NotesOn gives the notes for the entry that has just been applied, given the length of its payload.
func (t *Tree) NotesOn(e *entry.Entry, size int) Notes {
	notes := Notes{Size: size}
	effect := t.Effects[e.Effect]
	if effect == nil {
		return notes
	}
	if effect.CallEntry == e.Seq {
		notes.Fingerprint = effect.Fingerprint
		notes.CallSize = effect.callSize
	}
	step := t.Runs[effect.Run].Steps[effect.Step]
	if e.Kind == entry.CallOutcome && step != nil && step.Program {
		notes.Seen = step.Seen
	}
	return notes
}
