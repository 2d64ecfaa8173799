package model

import (
	"errors"
	"fmt"
	"math"

	"github.com/tidwall/gjson"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// counters names the figures in one format's usage.
type counters struct {
	input, output, total, reasoning string
	// read and written count cached input, and short and long say for how long it was written.
	read, written, short, long string
	// cachedApart means that input leaves out the cached tokens.
	cachedApart bool
}

var (
	chatCounters      = openAICounters("prompt_tokens", "completion_tokens")
	responsesCounters = openAICounters("input_tokens", "output_tokens")
	messagesCounters  = counters{
		input:       "input_tokens",
		output:      "output_tokens",
		read:        "cache_read_input_tokens",
		written:     "cache_creation_input_tokens",
		short:       "cache_creation.ephemeral_5m_input_tokens",
		long:        "cache_creation.ephemeral_1h_input_tokens",
		cachedApart: true,
	}
)

func openAICounters(input, output string) counters {
	details := input + "_details."
	return counters{
		input:     input,
		output:    output,
		total:     "total_tokens",
		reasoning: output + "_details.reasoning_tokens",
		read:      details + "cached_tokens",
		written:   details + "cache_write_tokens",
		short:     details + "cache_write_tokens_details.ttl_30m_tokens",
		long:      details + "cache_write_tokens_details.ttl_12h_tokens",
	}
}

// counts holds the figures that an answer has given so far. They are running totals.
type counts struct {
	figures map[string]int64
	// iterations lists each call of a model that Anthropic made for the answer.
	iterations gjson.Result
}

// add takes a usage's figures. One that is no count is an error, and the others are still taken.
func (c *counts) add(names counters, given gjson.Result) error {
	if !given.IsObject() {
		return nil
	}
	if c.figures == nil {
		c.figures = map[string]int64{}
	}
	var err error
	all := []string{names.input, names.output, names.total, names.reasoning, names.read, names.written, names.short, names.long}
	for _, name := range all {
		figure := given.Get(name)
		if name == "" || figure.Type == gjson.Null {
			continue
		}
		if figure.Type != gjson.Number || figure.Num < 0 || figure.Num > math.MaxUint32 {
			err = errors.Join(err, fmt.Errorf("its %s is no count of tokens", name))
			continue
		}
		c.figures[name] = max(c.figures[name], int64(math.Ceil(figure.Num)))
	}
	if list := given.Get("iterations"); list.Get("0").IsObject() {
		c.iterations = list
	}
	return err
}

func (c *counts) has(name string) bool {
	_, known := c.figures[name]
	return known
}

// usage is what a provider bills for.
type usage struct {
	// input is all of it, and output all that the model wrote or thought.
	input, output int64
	// stated is the output as the provider gave it. Reasoning is the part of the output that it calls so, or left out of that.
	stated, reasoning int64
	// These are the parts of input that were cached. Of the written, undated does not say for how long.
	read, short, long, undated int64
	advisor                    *usage
}

// usage is nil unless the input is known. No prompt is empty, so a server that gives zero has not counted.
func (c *counts) usage(names counters) *usage {
	whole := c.own(names)
	var steps, advisor usage
	for _, iteration := range c.iterations.Array() {
		var step counts
		_ = step.add(names, iteration) // Its other figures still count.
		if iteration.Get("type").Str == "advisor_message" {
			advisor.add(step.own(names))
		} else {
			steps.add(step.own(names))
		}
	}
	// The figures at the top leave out an advisor and a compaction, and may be those of one pass alone.
	if steps.input > whole.input {
		steps.output = max(steps.output, whole.output)
		steps.stated = whole.stated
		whole = steps
	}
	whole.output = max(whole.output, steps.output)
	if advisor != (usage{}) {
		whole.advisor = &advisor
	}
	if !c.has(names.input) || whole.input == 0 {
		return nil
	}
	return &whole
}

func (c *counts) own(names counters) usage {
	n := c.figures
	u := usage{
		input:  n[names.input],
		stated: n[names.output],
		read:   n[names.read],
		short:  n[names.short],
		long:   n[names.long],
	}
	u.undated = max(n[names.written]-u.short-u.long, 0)
	// Some gateways pass on Anthropic's figures under OpenAI's names. A part that exceeds the whole shows that.
	cached := u.read + u.short + u.long + u.undated
	if names.cachedApart || cached > u.input {
		u.input += cached
	}
	// Gemini and xAI leave reasoning out of the output, and count it in the total.
	u.output = max(u.stated, n[names.total]-u.input)
	if n[names.reasoning] > u.output {
		u.output += n[names.reasoning]
	}
	u.reasoning = max(n[names.reasoning], u.output-u.stated)
	return u
}

func (u *usage) add(more usage) {
	u.input += more.input
	u.output += more.output
	u.read += more.read
	u.short += more.short
	u.long += more.long
	u.undated += more.undated
}

// settleWrites counts undated writes to the cache as long ones, if the request asked for any of those.
func (u *usage) settleWrites(asked operation.Caching) {
	if asked == operation.LongCaching {
		u.long += u.undated
		u.undated = 0
	}
	if u.advisor != nil {
		u.advisor.settleWrites(asked)
	}
}

// record puts a usage among a result's fields, as [operation.Spec.Used] reads it.
func (u *usage) record(fields object) {
	fields["usage"] = object{"input": value.Int(u.input).Number(), "output": value.Int(u.output).Number()}
	cached := object{}
	for kind, tokens := range map[string]int64{"read": u.read, "write": u.short + u.undated, "write_1h": u.long} {
		if tokens > 0 {
			cached[kind] = value.Int(tokens).Number()
		}
	}
	if len(cached) > 0 {
		fields["cached"] = cached
	}
	if u.advisor != nil {
		advisor := object{}
		u.advisor.record(advisor)
		fields["advisor"] = advisor
	}
}
