package model

import (
	"errors"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// maxKept bounds what is recorded of a stream's text. Even escaped, it fits in a result.
const maxKept = 1 << 20

// tally is what a relayed answer has said and cost so far.
type tally struct {
	dialect
	// limit is the call's max_tokens.
	limit  any
	counts map[string]int64

	// response is an answer that came whole. Texts are a stream's: each text and each call's arguments, in order.
	response any
	texts    []*strings.Builder
	channel  string
	kept     int
}

// count takes the figures that a usage gives, which are running totals.
func (t *tally) count(usage gjson.Result, early bool) {
	if !usage.IsObject() {
		return
	}
	for _, name := range append([]string{t.output}, t.input...) {
		if n, err := strconv.ParseUint(usage.Get(name).Raw, 10, 32); err == nil && (!early || name != t.output) {
			if t.counts == nil {
				t.counts = map[string]int64{}
			}
			t.counts[name] = max(t.counts[name], int64(n))
		}
	}
}

func (t *tally) keep(channel, piece string) {
	if t.kept += len(piece) + len(`"",`); t.kept > maxKept {
		return
	}
	if t.texts == nil || channel != t.channel {
		t.texts, t.channel = append(t.texts, &strings.Builder{}), channel
	}
	t.texts[len(t.texts)-1].WriteString(piece)
}

func (t *tally) whole(data []byte) (err error) {
	if t.response, err = value.Parse(data); err != nil {
		return errors.New("the provider's answer is not JSON; check the connector's url and api")
	}
	t.count(gjson.GetBytes(data, "usage"), false)
	return nil
}

// result has a usage only as far as it is known. Output that was never counted is taken to be the most allowed.
func (t *tally) result(err error) (result operation.Result) {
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
	if _, known := t.counts[t.input[0]]; known {
		var input int64
		for _, name := range t.input {
			input += t.counts[name]
		}
		usage := object{"input": value.Int(input).Number(), "output": t.limit}
		if output, known := t.counts[t.output]; known {
			usage["output"] = value.Int(output).Number()
		}
		fields["usage"] = usage
	}
	result.Structured = fields
	return result
}
