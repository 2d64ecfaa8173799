package bridge

import (
	"maps"
	"net/http"
	"slices"
	"strings"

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
	// args are those of the call; see [operation.RelayArg].
	args  object
	least int64
	// hosted holds, for each tool that the provider would run, the arguments of net.provider_tool.
	hosted []object
}

// harmless gives the only values that some fields may have. The others multiply the
// output, raise the price, or leave something with the provider.
var harmless = object{
	"n": []any{value.Number("1")}, "store": []any{false}, "background": []any{false}, "stream": []any{true, false},
	"service_tier": []any{"auto", "default", "flex", "standard_only"}, "speed": []any{"standard"},
}

// read makes a request whose cost is bounded by its size and its max_tokens, or says why it cannot.
func (f *format) read(body []byte, header http.Header) (*request, *refusal) {
	parsed, err := value.Parse(body)
	args, isObject := parsed.(object)
	if err != nil {
		return nil, invalid("the request cannot be read: %v", err)
	} else if !isObject {
		return nil, invalid("the request must be a JSON object")
	}
	r := &request{format: f, args: args, least: LeastOutput}
	maps.DeleteFunc(args, func(_ string, v any) bool { return v == nil })
	var most int64
	for _, name := range slices.Sorted(maps.Keys(args)) {
		allowed, limited := harmless[name].([]any)
		switch n := count(args[name]); {
		case slices.Contains(f.limits, name) && n < 1:
			return nil, invalid("%s must be a whole number from 1", name)
		case slices.Contains(f.limits, name):
			if delete(args, name); most == 0 || n < most {
				most = n
			}
		case !slices.Contains(f.fields, name):
			return nil, invalid("the field %s is not relayed, since what it would cost or reach cannot be checked; leave it out, and send the whole conversation", value.Brief(name))
		case limited && !slices.ContainsFunc(allowed, func(v any) bool { return value.Equal(v, args[name]) }):
			return nil, invalid("%s must be one of %s, or be left out", name, value.Text(allowed))
		}
	}
	if most == 0 {
		most = DefaultOutput
	}
	if refused := r.inspect(); refused != nil {
		return nil, refused
	}
	// The API wants room for an answer beyond the thinking.
	r.least += max(0, count(field(args["thinking"], "budget_tokens")))
	headers := object{}
	for _, name := range f.headers {
		if text := strings.Join(header.Values(name), ","); text != "" {
			headers[name] = strings.ToValidUTF8(text, "")
		}
	}
	args["max_tokens"], args[operation.RelayArg] = value.Int(most).Number(), object{"api": f.api, "headers": headers}
	if f == responses {
		args["store"] = false
	} else if f == chat && args["stream"] == true {
		args["stream_options"] = object{"include_usage": true}
	}
	return r, nil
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
