package model

import (
	"errors"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"behest/internal/kernel/operation"
)

// maxKept bounds what is recorded of a stream's text. Even escaped, it fits in a result.
const maxKept = 1 << 20

// longestToken is more bytes than a token of any common vocabulary has.
const longestToken = 256

// A stream's events, with text or without, may have bytesInEvent for each token, and bytesInPass for all else in each
// pass: a provider's tool may give a page or a picture. Some formats also repeat the request, up to echoes times.
const (
	bytesInEvent = 2 << 10
	bytesInPass  = 8 << 20
	echoes       = 3
)

var errOverran = errors.New("the provider wrote far more than max_tokens allows, so the stream was cut; use a server that enforces it")

// tally is what a relayed answer has said and cost so far.
type tally struct {
	dialect
	// limit is the call's max_tokens, and asked what else the bridge knew of it.
	limit any
	asked operation.Relay

	counted counts
	// finished means that the model has stopped writing, and current that no text has come since its output was last counted.
	finished, current bool
	fingerprint       string
	// wrote means that the answer holds some text or a call.
	wrote bool

	// response is an answer that came whole. Texts are a stream's: each text and each call's arguments, in order.
	response any
	texts    []*strings.Builder
	channel  string
	kept     int
	// pieces counts the events with text, each of which is at least a token. Streamed is the bytes that the provider has sent.
	pieces, streamed int64
	// requestSize is that of the request, in bytes.
	requestSize int64
}

// note takes what an event says of the answer's cost.
func (t *tally) note(m meaning) {
	t.finished = t.finished || m.finished
	if m.fingerprint != "" {
		t.fingerprint = m.fingerprint
	}
	if m.path != "" {
		t.current = false
		t.wrote = true
	}
	if !m.usage.IsObject() {
		return
	}
	err := t.counted.add(t.counters, m.usage)
	t.current = err == nil && !m.early && m.usage.Get(t.output).Type == gjson.Number
}

func (t *tally) keep(channel, piece string) {
	t.pieces++
	t.kept += len(piece) + len(`"",`)
	if t.kept > maxKept {
		return
	}
	if t.texts == nil || channel != t.channel {
		t.texts = append(t.texts, &strings.Builder{})
		t.channel = channel
	}
	t.texts[len(t.texts)-1].WriteString(piece)
}

// overran reports whether a stream, or its text, is longer than its max_tokens could be, in all the passes that were reserved for.
func (t *tally) overran() bool {
	passes := 1 + t.asked.Uses*t.asked.Tools
	limit := wholeNumber(t.limit)
	beyondEchoes := max(t.streamed-echoes*t.requestSize, 0)
	return int64(t.kept)/longestToken/passes > limit || beyondEchoes/passes > bytesInPass+limit*bytesInEvent
}

// meter counts the bytes of a stream as they are read, and fails once they are too many. Comments and blank lines count too.
type meter struct {
	tally *tally
	body  io.Reader
}

func (m meter) Read(into []byte) (int, error) {
	if m.tally.overran() {
		return 0, errOverran
	}
	n, err := m.body.Read(into)
	m.tally.streamed += int64(n)
	return n, err
}

func (t *tally) whole(data []byte) error {
	mended, response, err := parseAnswer(data)
	if err != nil {
		return errors.New("the provider's answer is not JSON; check the connector's url and api")
	}
	t.response = response
	answer := gjson.ParseBytes(mended)
	t.wrote = holdsOutput(answer)
	t.note(meaning{finished: true, usage: answer.Get("usage"), fingerprint: answer.Get("system_fingerprint").Str})
	return nil
}

// holdsOutput reports whether a whole answer, in any of the formats, has some text or a call.
func holdsOutput(answer gjson.Result) bool {
	for _, path := range []string{"choices.0.message.content", "choices.0.message.tool_calls.0", "output.0", "content.0"} {
		if answer.Get(path).String() != "" {
			return true
		}
	}
	return false
}

// used is the answer's usage as far as it is known. Output that was not counted to its end is
// taken to be the most allowed. With a provider's tools, an answer that broke off may have cost anything.
func (t *tally) used() *usage {
	u := t.counted.usage(t.counters)
	complete := t.current && t.finished && !t.overran()
	if u == nil || !complete && t.asked.Tools > 0 {
		return nil
	}
	if !complete || t.wrote && u.output == 0 {
		u.output = max(u.output, wholeNumber(t.limit))
	}
	if t.overran() {
		u.output = max(u.output, t.pieces)
	}
	u.settleWrites(t.asked.Caching)
	return u
}

func (t *tally) result(err error) operation.Result {
	var result operation.Result
	if err != nil {
		result = operation.Failure(err.Error())
	}
	fields := object{"response": t.response}
	if t.response == nil {
		texts := []any{}
		for _, text := range t.texts {
			texts = append(texts, strings.ToValidUTF8(text.String(), ""))
		}
		fields = object{"streamed": texts}
	}
	if t.kept > maxKept {
		fields["shortened"] = true
	}
	if u := t.used(); u != nil {
		u.record(fields)
	}
	result.Structured = fields
	return result
}
