package mcp

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/yosida95/uritemplate/v3"

	"behest/internal/gate"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/pattern"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
	"behest/internal/record/tree"
)

// codeNoResource is what the revisions with a handshake answer for a resource that does not exist.
const codeNoResource = -32002

// maxVariables bounds those of a URI template. No URI fits one that has more.
const maxVariables = 100

// plainResult is any result, with its fields exactly as the upstream gave them.
type plainResult struct {
	mcp.ResultBase
	fields map[string]any
}

func (r *plainResult) MarshalJSON() ([]byte, error) {
	all := maps.Clone(r.fields)
	delete(all, "_meta")
	if r.Meta != nil {
		all["_meta"] = r.Meta
	}
	return json.Marshal(all)
}

// result forbids caching, since an answer holds only for as long as its grant does.
func (v *visit) result(fields map[string]any, meta mcp.Meta) mcp.Result {
	r := &plainResult{mcp.ResultBase{Meta: meta}, map[string]any{}}
	maps.Copy(r.fields, fields)
	if v.modern {
		r.fields["resultType"] = complete
		r.fields["ttlMs"] = 0
		r.fields["cacheScope"] = "private"
	}
	return r
}

// items lists what the grant could fetch, from all its connectors.
func (s *view) items(k kind) mcp.Result {
	all := []any{}
	for _, connector := range s.granted.Connectors() {
		for _, item := range s.listed(connector, k) {
			key := item[k.key].(string)
			if !s.could(connector, k.use, k.arg, key) {
				continue
			}
			item = maps.Clone(item)
			if k == prompts {
				item["name"] = connector + "_" + key
			}
			all = append(all, item)
		}
	}
	return s.result(map[string]any{k.field: all}, nil)
}

func (s *view) read(uri string) (mcp.Result, error) {
	connector, err := s.holder(operation.ReadResource, uri)
	if err != nil {
		return nil, failure(jsonrpc.CodeInvalidParams, invalid(err), uri)
	}
	return s.relay(s.call(connector, operation.ReadResource, map[string]any{"uri": uri}, nil), uri)
}

func (s *view) prompt(p *mcp.GetPromptParams) (mcp.Result, error) {
	connector, name := s.promptOf(operation.GetPrompt, p.Name)
	args := map[string]any{"name": name}
	if len(p.Arguments) > 0 {
		args["arguments"] = p.Arguments
	}
	return s.relay(s.call(connector, operation.GetPrompt, args, nil), "")
}

// complete is called at every keystroke, so what no permit covers has no suggestions, and no person is asked.
func (s *view) complete(p *mcp.CompleteParams) (mcp.Result, error) {
	var connector, arg, ref string
	switch {
	case p.Ref == nil:
	case p.Ref.Type == "ref/prompt":
		arg = "name"
		connector, ref = s.promptOf(operation.Complete, p.Ref.Name)
	default:
		arg = "uri"
		ref = p.Ref.URI
		connector, _ = s.holder(operation.Complete, ref)
	}
	if !s.could(connector, operation.Complete, arg, ref) {
		return s.result(map[string]any{"completion": map[string]any{"values": []any{}}}, nil), nil
	}
	args := map[string]any{arg: ref, "argument": p.Argument.Name, "value": p.Argument.Value}
	if p.Context != nil && len(p.Context.Arguments) > 0 {
		args["arguments"] = p.Context.Arguments
	}
	return s.relay(s.call(connector, operation.Complete, args, new(time.Duration)), "")
}

// holder finds the one connector that a URI or a template belongs to: by the permits,
// and then by the lists. It is never tried on several, since each would learn it.
func (s *view) holder(short, uri string) (string, error) {
	found := s.offering(short)
	permitted := slices.DeleteFunc(slices.Clone(found), func(c string) bool { return !s.could(c, short, "uri", uri) })
	if len(permitted) > 0 {
		found = permitted
	}
	if len(found) == 0 {
		return "", fmt.Errorf("no connector of this task has the resource %s", value.Brief(uri))
	}
	several := strings.Join(found, ", ")
	budget := work.Standard("matching the URI against the connectors' templates")
	if len(found) > 1 {
		found = slices.DeleteFunc(found, func(c string) bool { return !s.lists(c, uri, budget) })
	}
	if err := budget.Err(); err != nil {
		return "", fmt.Errorf("%w; permits that limit uri would say which of %s has it", err, several)
	}
	if len(found) != 1 {
		return "", fmt.Errorf("there is no telling which of %s has %s; permits that limit uri would say", several, value.Brief(uri))
	}
	return found[0], nil
}

// lists reports whether a connector lists a resource or a template, or has a template that the URI fits.
func (s *view) lists(connector, uri string, budget *work.Budget) bool {
	for _, item := range s.listed(connector, resources) {
		if item["uri"] == uri {
			return true
		}
	}
	for _, item := range s.listed(connector, templates) {
		if fitsTemplate(item["uriTemplate"].(string), uri, budget) {
			return true
		}
	}
	return false
}

// fitsTemplate reports false once the budget has run out.
func fitsTemplate(text, uri string, budget *work.Budget) bool {
	if text == uri {
		return true
	}
	// Most templates are told apart by the text before their first variable, which spares compiling them.
	literal, _, _ := strings.Cut(text, "{")
	variables := strings.Count(text, "{") + strings.Count(text, ",")
	if !strings.HasPrefix(uri, literal) || variables > maxVariables {
		return false
	}
	// The library compiles a regular expression of its own, with up to variableLength characters for each variable.
	const variableLength, stepsEach, bytesEach = 300, 100, 256
	length := len(text) + variables*variableLength
	if !budget.Spend(work.Times(length, stepsEach)) || !budget.HasRoom(work.Times(length, bytesEach)) {
		return false
	}
	template, err := uritemplate.New(text)
	if err != nil {
		return false
	}
	fits, err := pattern.Match(template.Regexp().String(), uri, budget)
	return fits && err == nil
}

// promptOf undoes CONNECTOR_NAME. As with tools, a name of the upstream's that already begins so needs no second prefix.
func (s *view) promptOf(short, prompt string) (connector, name string) {
	connector, name, _ = strings.Cut(prompt, "_")
	if !s.could(connector, short, "name", prompt) {
		return connector, name
	}
	if !s.could(connector, short, "name", name) {
		return connector, prompt
	}
	has := map[any]bool{}
	for _, item := range s.listed(connector, prompts) {
		has[item["name"]] = true
	}
	if has[prompt] && !has[name] {
		return connector, prompt
	}
	return connector, name
}

// relay words a reply as a method's own result. These have no isError, so all else is an error of JSON-RPC.
func (s *view) relay(reply gate.Reply, uri string) (mcp.Result, error) {
	s.delivered(s.visit, reply)
	var fields map[string]any
	if reply.Result != nil {
		fields, _ = reply.Result.Structured.(map[string]any)
	}
	missing := fields["code"] == value.Int(jsonrpc.CodeInvalidParams).Number() || fields["code"] == value.Int(codeNoResource).Number()
	switch {
	case reply.State == tree.EffectDone && fields != nil:
		return s.result(fields, statusOf(reply)), nil
	case missing && uri != "" && !s.modern:
		return nil, failure(codeNoResource, reply, uri)
	case missing || reply.State == tree.EffectInvalid:
		return nil, failure(jsonrpc.CodeInvalidParams, reply, uri)
	}
	return nil, failure(jsonrpc.CodeInternalError, reply, uri)
}

func failure(code int64, reply gate.Reply, uri string) error {
	data := statusOf(reply)
	message := advice(reply)
	if uri != "" {
		data["uri"] = uri
	}
	if reply.Result != nil {
		message = reply.Result.Text()
	}
	return &jsonrpc.Error{Code: code, Message: message, Data: []byte(value.Text(data))}
}
