package bridge

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"behest/internal/kernel/keyorder"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

const (
	// DefaultOutput is the maximum output of a request that gives none.
	DefaultOutput = 16_384
	// LeastOutput is the lowest that a maximum is brought to fit a grant. Less would only cut answers short.
	LeastOutput = 1024
)

// request is an agent's, as it may be sent.
type request struct {
	*format
	model model
	// args are those of the call; see [operation.RelayArg].
	args  object
	relay operation.Relay
	least int64
	// hosted holds, for each tool that the provider would run, the arguments of net.provider_tool.
	hosted []object
}

// harmless gives the only values that some fields may have. The others multiply the
// output, raise the price, or leave something with the provider.
var harmless = map[string][]any{
	"n": {value.Number("1")}, "store": {false}, "background": {false}, "stream": {true, false},
	"service_tier": {"auto", "default", "flex", "standard_only"}, "speed": {"standard"},
	"modalities": {[]any{"text"}}, "inference_geo": {"global"},
	"billing_policy": {object{"type": "billing_policy"}, object{"type": "billing_policy", "bill_to": "self"}},
}

// parse gives a request's fields, but for those that are null, and the order in which all its keys were written.
func parse(body []byte) (object, *keyorder.Order, *refusal) {
	parsed, err := value.Parse(body)
	if err != nil {
		return nil, nil, invalid("the request cannot be read: %v", err)
	}
	args, isObject := parsed.(object)
	if !isObject {
		return nil, nil, invalid("the request must be a JSON object")
	}
	order, err := keyorder.Read(body)
	if err != nil {
		return nil, nil, invalid("the request cannot be read: %v", err)
	}
	maps.DeleteFunc(args, func(_ string, v any) bool { return v == nil })
	return args, order, nil
}

// read makes of parsed fields, which it changes, a request to m whose cost follows from its arguments, or says why it cannot.
func (f *format) read(m model, args object, order *keyorder.Order, header http.Header) (*request, *refusal) {
	r := &request{format: f, model: m, args: args, relay: operation.Relay{API: f.api, Headers: map[string]string{}}}
	most, refused := r.takeLimit()
	if refused != nil {
		return nil, refused
	}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if refused := r.admit(name); refused != nil {
			return nil, refused
		}
	}
	if refused := r.inspect(); refused != nil {
		return nil, refused
	}
	// The API wants room for an answer beyond the thinking.
	r.least = LeastOutput + max(0, count(field(args["thinking"], "budget_tokens")))
	for _, name := range f.headers {
		if text := strings.Join(header.Values(name), ","); text != "" {
			r.relay.Headers[name] = strings.ToValidUTF8(text, "")
		}
	}
	args["model"] = m.name
	args["max_tokens"] = value.Int(most).Number()
	if f == responses {
		args["store"] = false
	} else if f == chat && args["stream"] == true {
		options := object{}
		given, _ := args["stream_options"].(object)
		maps.Copy(options, given)
		options["include_usage"] = true
		args["stream_options"] = options
	}
	r.relay.Caching = operation.CachingAsked(args)
	r.relay.Order = order.Pack(args)
	r.args = r.relay.In(args)
	return r, nil
}

// takeLimit removes the fields that bound the output, and gives the lowest.
func (r *request) takeLimit() (int64, *refusal) {
	var given []int64
	for _, name := range r.limits {
		v, set := r.args[name]
		if !set {
			continue
		}
		// With 0, Anthropic only fills its cache.
		warms := r.format == messages && v == value.Number("0")
		if count(v) < 1 && !warms {
			return 0, invalid("%s must be a whole number from 1", name)
		}
		given = append(given, count(v))
		delete(r.args, name)
	}
	if given == nil {
		return DefaultOutput, nil
	}
	return slices.Min(given), nil
}

// admit refuses a field, or a value of one, that could spend or reach more than is checked.
func (r *request) admit(name string) *refusal {
	v := r.args[name]
	if slices.Contains(r.fields, name) {
		allowed, limited := harmless[name]
		if limited && !slices.ContainsFunc(allowed, func(one any) bool { return value.Equal(one, v) }) {
			return invalid("%s must be one of %s, or be left out", name, value.Text(allowed))
		}
		return nil
	}
	if path, reason := operation.Governed(name, v); reason != "" {
		return invalid("the field %s is not relayed, since %s; leave it out, and send the whole conversation",
			value.Brief(path), reason)
	}
	if path, reason := operation.Priced(name, v); reason != "" {
		return invalid("the field %s is not relayed, since %s; leave it out", value.Brief(path), reason)
	}
	if !slices.Contains(r.model.allowed, name) {
		return invalid("the field %s is not relayed, since what it would cost or reach is unknown; "+
			"leave it out, or add it to allow under the connector %s in behest.yaml",
			value.Brief(name), r.model.connector)
	}
	return nil
}

func field(v any, name string) any {
	fields, _ := v.(object)
	return fields[name]
}

// count gives 0 for anything but a whole number of a size that tokens come in.
func count(v any) int64 {
	number, _ := v.(value.Number)
	d, _ := value.AsDecimal(number)
	if n, whole := d.Int64(); whole && n < 1<<31 {
		return n
	}
	return 0
}
