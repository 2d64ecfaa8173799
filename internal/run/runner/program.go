package runner

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run/flow"
	"behest/internal/sandbox"
	"behest/internal/sandbox/process"
)

// Program is one launch of a program. It holds nothing of the tree, so it can run outside a transaction.
type Program struct {
	// Record is what the ledger says of it.
	Record *entry.Process
	// Connected says that it has any tool to call, or bytes to read.
	Connected bool

	contract *act.Contract
	file     []byte
	envelope string
	time     time.Duration
}

// Program prepares a launch.
func (t *Turn) Program(launch *flow.Launch) *Program {
	written := launch.Contract.Program
	root := t.Run.Chain()[0]
	p := &Program{
		Record: &entry.Process{
			Command: written.Command,
			Origins: []string{origin.Names[origin.Unsigned]},
			Sandbox: new(*cmp.Or(root.Sandbox, &act.Sandbox{})),
		},
		Connected: len(t.State.Capability.Grant.Permits)+len(written.Tools)+len(value.FindBytes(t.State.Input().V)) > 0,
		contract:  launch.Contract,
		file:      launch.File,
		envelope:  value.Text(t.envelope()),
		time:      t.State.Lifetime - t.State.Ran,
	}
	if p.file != nil {
		p.Record.Command = append(slices.Clip(written.Command), path.Join(sandbox.FilesDir, written.Name))
		p.Record.Digest = fmt.Sprintf("%x", sha256.Sum256(p.file))
	}
	switch {
	case written.Pinned:
		p.Record.Origins[0] = origin.Names[origin.Trusted]
	case written.Script != nil:
		p.Record.Sandbox.Read = nil
		p.Record.Sandbox.Write = nil
		p.Record.Sandbox.Direct = nil
	}
	// Its folders, the task's variables and its purpose are things that it reads.
	if len(p.Record.Sandbox.Folders()) > 0 || root.Origins != nil {
		p.Record.Origins = append(p.Record.Origins, origin.Names[origin.External])
	}
	return p
}

// envelope is what a program reads on standard input.
func (t *Turn) envelope() object {
	origins, ages := object{}, object{}
	input := t.State.Input()
	fields, _ := input.V.(object)
	for name := range fields {
		from := input.Label.Field(name).All()
		origins[name] = from.Classes()
		ages[name] = int64(t.Tree.Age(from, t.now()).Seconds())
	}
	effects, answers := []any{}, []any{}
	for _, item := range t.State.Trail {
		if e := item.Effect; e != nil {
			effects = append(effects, object{"effect": e.ID, "op": e.Op, "state": string(e.State), "result": e.Result().V})
		} else if r := item.Request; r != nil {
			answers = append(answers, object{"question": r.Claim, "state": string(r.State), "answer": r.Last().Value, "by": r.Last().By})
		}
	}
	return object{
		"input":   input.V,
		"origins": origins,
		"age":     ages,
		"purpose": t.Run.Chain()[0].Purpose,
		"effects": effects,
		"answers": answers,
	}
}

// Run runs the program to its end, and gives its output or its fault. Home is hidden from it, and copies are those of its folders.
func (p *Program) Run(ctx context.Context, home string, copies []sandbox.Mount, tools http.Handler, scrub func(string) string) (any, *act.Fault) {
	spec, err := process.Spec(*p.Record.Sandbox, home, copies)
	if err != nil {
		return nil, act.Fail(err)
	}
	var stdout bytes.Buffer
	var stderr process.Tail
	spec.Command = p.Record.Command
	spec.Stdin = strings.NewReader(p.envelope + "\n")
	spec.Stdout = &stdout
	spec.Stderr = &stderr
	spec.Time = p.time
	spec.Output = operation.MaxResult
	spec.Env = map[string]string{}
	maps.Copy(spec.Env, p.Record.Sandbox.Env)
	if p.file != nil {
		spec.Files = map[string][]byte{p.contract.Program.Name: p.file}
	}
	if p.Connected {
		socket, stop, err := process.Listen(tools)
		if err != nil {
			return nil, act.Fail(err)
		}
		defer stop()
		spec.Socket = socket
		spec.Forward = true
		spec.Env["BEHEST_MCP_SOCKET"] = sandbox.SocketPath
		spec.Env["BEHEST_MCP_URL"] = "http://" + sandbox.ForwardAddress + "/mcp"
	}
	code, err := sandbox.Run(ctx, spec)
	switch name := p.contract.Name; {
	case errors.Is(err, sandbox.ErrTime):
		message := fmt.Sprintf("%s has run for all of its lifetime of %s", name, p.contract.Lifetime)
		return nil, &act.Fault{Kind: act.Failure, Code: act.Timeout, Message: message}
	case errors.Is(err, sandbox.ErrOverTotal):
		message := fmt.Sprintf("%s: %v, %s", name, err, process.NeedsNewRun)
		return nil, &act.Fault{Kind: act.Failure, Code: act.OverTotal, Message: message}
	case err != nil:
		return nil, act.Fail(fmt.Errorf("%s: %w", name, err))
	case code != 0:
		return nil, act.Fail(fmt.Errorf("%s exited with %d%s: %s", name, code, p.memoryLimit(), stderr.Last(scrub)))
	}
	output, err := value.Parse([]byte(scrub(stdout.String())))
	if err != nil && p.contract.Output != nil {
		return nil, act.Fail(fmt.Errorf("the output of %s is not JSON: %w", p.contract.Name, err))
	}
	if err != nil {
		output = object{"text": strings.ToValidUTF8(scrub(stdout.String()), "\uFFFD")}
	}
	return output, nil
}

// memoryLimit states the task's own `memory`, if it has one. An allocation that it refuses is seen only by the program.
func (p *Program) memoryLimit() string {
	if p.Record.Sandbox.Memory == 0 {
		return ""
	}
	return fmt.Sprintf(" (its sandbox's `memory` is %s)", humanize.IBytes(uint64(p.Record.Sandbox.Memory)))
}

// Output labels what a program gave with all that it read.
func Output(state *tree.Step, v any) *origin.Value {
	read := state.Input().Label.Flat()
	return &origin.Value{V: v, Label: &origin.Label{Own: read.Own.Union(state.Seen), DecidedBy: read.DecidedBy.Union(state.DecidedBy)}}
}
