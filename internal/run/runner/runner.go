// Package runner works out an invocation's next move where that involves a model or
// a capability. It keeps nothing: a conversation is rebuilt from the invocation's trail
// at each turn, so one that waits for a person costs no process. Start at [Turn.Take].
package runner

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
	"behest/internal/load/task"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run/flow"
)

// Turn is an invocation that waits for nothing.
type Turn struct {
	Tree     *tree.Tree
	Run      *tree.Run
	State    *tree.Step
	Contract *act.Contract
	Setting  task.Env
}

// Told is what one of Behest's own tools tells a model.
type Told struct{ origin.Value }

// Take gives the next move: a [*flow.Call], an [*entry.Admitted], an [*entry.Asked], a [*Told] or an [*entry.Ended].
func (t *Turn) Take() any {
	if t.State.Capability != nil {
		return t.converse()
	}
	if t.Contract.Judge != nil {
		if move := t.judge(t.Contract.Judge); move != nil {
			return move
		}
	}
	input, _ := t.State.Input().V.(map[string]any)
	minted, err := task.Capability(t.Contract, input, t.Run.Dir, t.Setting)
	if err != nil {
		return &entry.Ended{Fault: act.Refuse(act.InappropriateInput, "%v", err)}
	}
	if t.Contract.Grant == nil {
		minted.Input = nil
	}
	return &entry.Admitted{Grant: minted}
}

// verdict is the schema of a judge's reply.
var verdict, _ = schema.New(object{
	"type":                 "object",
	"required":             []any{"admit", "reason"},
	"additionalProperties": false,
	"properties": object{
		"admit":  object{"type": "boolean"},
		"reason": object{"type": "string", "maxLength": value.Number("300")},
	},
})

const judgeInstruction = `You decide whether an input may be given to this Act: %s
Answer this question about the input: %s
Set admit to true only if the answer is plainly yes, and give your reason in one sentence.`

// judge gives nil once the judge has plainly said yes. Whatever else it says refuses.
func (t *Turn) judge(j *act.Judge) any {
	refuse := func(code, format string, args ...any) any {
		return &entry.Ended{Fault: act.Refuse(code, format, args...)}
	}
	if t.State.Effect == nil {
		c := t.begin(&j.Model, fmt.Sprintf(judgeInstruction, cmp.Or(t.Contract.Does, t.Contract.Name), j.Prompt), verdict)
		if c.size() > c.room() {
			return refuse(act.InsufficientEvidence, "the input is larger than the judge's context of %d tokens", j.Context)
		}
		return c.call()
	}
	if fault := flow.Fault(t.State.Effect); fault != nil {
		return &entry.Ended{Fault: fault}
	}
	said, err := read(replyOf(t.State.Effect).Text, verdict)
	if err != nil {
		return refuse(act.InsufficientEvidence, "the judge gave no verdict: %v", err)
	}
	if fields := said.(map[string]any); fields["admit"] != true {
		return refuse(j.Refuse, "the judge refused the input, saying %s", value.Text(fields["reason"]))
	}
	return nil
}

// reply is a model's turn.
type reply struct {
	Text      string
	ToolCalls []toolCall `json:"tool_calls"`
	Reasoning string
}

type toolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func replyOf(effect *tree.Effect) (r reply) {
	_ = value.Decode([]byte(value.Text(effect.Result().V)), &r) // One that a person made up in settling a doubt may be empty.
	return r
}

// read takes a reply's JSON, which a model may have fenced as Markdown.
func read(text string, fits *schema.Schema) (any, error) {
	if fits == nil {
		return map[string]any{"text": text}, nil
	}
	if inner, fenced := strings.CutPrefix(strings.TrimSpace(text), "```"); fenced {
		text = strings.TrimSuffix(strings.TrimPrefix(inner, "json"), "```")
	}
	v, err := value.Parse([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	return v, fits.Check(v)
}

// tokenGrowth is by how much the bound on a reply is multiplied when reasoning has used it up.
const tokenGrowth = 4

func spentOnReasoning(effect *tree.Effect) bool {
	failure, _ := effect.Result().V.(string)
	return effect.State == tree.EffectFailed && strings.HasSuffix(failure, operation.SpentOnReasoning)
}

// converse replays the trail, and gives the first move that is not in it.
func (t *Turn) converse() any {
	m := t.Contract.Model
	trail := t.State.Trail
	c := t.begin(m, strings.TrimSpace(t.Contract.Does+"\n"+m.Prompt), t.Contract.Output)
	c.tools = t.tools()
	fail := func(format string, args ...any) any {
		return &entry.Ended{Fault: act.Fail(fmt.Errorf(format, args...))}
	}
	repairs := 0
	for turns := 0; ; turns++ {
		switch {
		case len(trail) > 0:
		case turns >= m.Turns:
			return fail("%s did not finish in %d turns", t.Contract.Name, m.Turns)
		default:
			if fits := c.fit(); !fits {
				return fail("what %s must be sent does not fit its context of %d tokens, even with handles", t.Contract.Name, m.Context)
			}
			return c.call()
		}
		effect := trail[0].Effect
		if spentOnReasoning(effect) && c.maxTokens < m.MaxTokens {
			c.maxTokens = min(c.maxTokens*tokenGrowth, m.MaxTokens)
			trail = trail[1:]
			continue
		}
		if fault := flow.Fault(effect); fault != nil {
			return &entry.Ended{Fault: fault}
		}
		said := replyOf(effect)
		trail = trail[1:]
		c.read = c.read.Union(origin.Of(origin.Model, effect.ResultEntry)).Union(effect.Result().Label.All())
		c.say(message{Role: "assistant", Content: said.Text, ToolCalls: said.ToolCalls, Reasoning: said.Reasoning})
		if len(said.ToolCalls) == 0 {
			output, err := read(said.Text, t.Contract.Output)
			if err == nil {
				return &entry.Ended{Result: new(c.labelled(output))}
			}
			repairs++
			if repairs > m.Repairs {
				return fail("the output of %s breaks its contract, after %d repairs: %v", t.Contract.Name, m.Repairs, err)
			}
			c.say(message{Role: "user", Content: fmt.Sprintf("That reply cannot be used: %v. Reply again, with only the JSON object.", err)})
		}
		for _, call := range said.ToolCalls {
			if len(trail) == 0 {
				return t.use(c, call)
			}
			c.answer(call, trail[0])
			trail = trail[1:]
		}
	}
}

func (t *Turn) now() time.Time { return t.Setting.Now }
