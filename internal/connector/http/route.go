package http

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"behest/internal/kernel/value"
)

// Route is an operation written by hand.
type Route struct {
	// Path starts with /, and names an argument as {name}, or as {+name} if it may hold slashes.
	Method, Path, Description string
	// Input is the JSON Schema of the arguments object. The path's arguments are
	// required, and need not be in it. Others are refused unless it allows them.
	Input map[string]any
	// Query names the arguments sent in the query; the rest make the body. GET,
	// HEAD, OPTIONS and DELETE have no body, and send all that are not in the path.
	Query []string
	// Headers names the arguments that are sent as the headers of the same names.
	Headers []string
	// Form sends the body form-encoded, not as JSON.
	Form bool
	// Multipart sends it as multipart/form-data, in which each argument of bytes is a file. Without it, such an argument is the whole body.
	Multipart bool
}

// notInName finds what a permit's op could not spell, or would read as a pattern.
var notInName = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

func (r Route) endpoint(name string, policy headerPolicy) (*endpoint, error) {
	method := strings.ToUpper(r.Method)
	bodiless := isRead(method) || method == http.MethodDelete
	switch {
	case name == "" || notInName.MatchString(name):
		return nil, errors.New("the name is not valid; use letters, digits, _, . and -")
	case !slices.Contains(methods, method):
		return nil, fmt.Errorf("%q is not a method; use one of %s", r.Method, strings.Join(methods, ", "))
	case r.Form && r.Multipart:
		return nil, errors.New("a body cannot be both form and multipart; remove one")
	case r.Form && bodiless:
		return nil, fmt.Errorf("%s sends no body; remove form, or change the method", method)
	case r.Multipart && bodiless:
		return nil, fmt.Errorf("%s sends no body; remove multipart, or change the method", method)
	}
	path, err := parseTemplate(r.Path)
	if err != nil {
		return nil, err
	}
	input, err := r.input(path)
	if err != nil {
		return nil, err
	}
	e := newEndpoint(method, path)
	properties := as[object](input["properties"])
	for _, arg := range r.Query {
		if properties[arg] == nil || slices.Contains(e.path.names, arg) {
			return nil, fmt.Errorf("query names %q, which is in the path or not in the input; "+
				"remove it, or add it to the input's properties", arg)
		}
		e.query[arg] = style{}
	}
	for _, arg := range r.Headers {
		if properties[arg] == nil || slices.Contains(e.path.names, arg) || slices.Contains(r.Query, arg) {
			return nil, fmt.Errorf("headers names %q, which is in the path or the query, or not in the input; "+
				"remove it, or add it to the input", arg)
		}
		if why := policy.forbids(name, arg); why != "" {
			return nil, fmt.Errorf("the header %s cannot be an argument, since %s; remove it", arg, why)
		}
		required := slices.Contains(as[[]any](input["required"]), any(arg))
		if err := e.addHeader(arg, header{name: arg, required: required}); err != nil {
			return nil, err
		}
	}
	for arg := range properties {
		switch {
		case slices.Contains(e.path.names, arg) || slices.Contains(r.Headers, arg):
		case bodiless || slices.Contains(r.Query, arg):
			e.query[arg] = style{}
		default:
			e.form[arg] = style{}
		}
	}
	e.optional = len(e.form) == 0
	if !bodiless {
		e.media = r.media()
	}
	if err := e.placeFiles(input); err != nil {
		return nil, err
	}
	if err := e.define(name, r.Description, input); err != nil {
		return nil, err
	}
	return e, nil
}

func (r Route) media() string {
	switch {
	case r.Form:
		return mediaForm
	case r.Multipart:
		return mediaMultipart
	}
	return mediaJSON
}

// placeFiles finds the arguments that are declared as bytes, and checks that the body has a place for them.
func (e *endpoint) placeFiles(input object) error {
	properties := as[object](input["properties"])
	for _, arg := range sorted(properties) {
		if !takesBytes(properties[arg]) {
			continue
		}
		_, inBody := e.form[arg]
		alone := len(e.form) == 1 && input["additionalProperties"] == false && as[object](properties[arg])["type"] != "array"
		switch {
		case !inBody:
			return fmt.Errorf("%s is bytes, which can be sent only in a body", arg)
		case e.media == mediaJSON && alone:
			e.rawTypes = []string{"*/*"}
		case e.media != mediaMultipart:
			return fmt.Errorf("%s is bytes, so it must be all that is in the body; "+
				"give the route multipart: true, or list the other arguments under query or headers", arg)
		}
		e.files = append(e.files, arg)
	}
	return nil
}

// input completes a copy of the route's schema.
func (r Route) input(path template) (object, error) {
	copied, err := value.Parse([]byte(value.Text(r.Input)))
	input := object{"type": "object", "properties": object{}, "required": []any{}}
	maps.Copy(input, as[object](copied))
	properties, isObject := input["properties"].(object)
	required, isList := input["required"].([]any)
	if err != nil || input["type"] != "object" || !isObject || !isList {
		return nil, errors.New("its input is not the schema of an object; write {type: object, properties: {…}, required: […]}")
	}
	input["required"] = path.require(properties, required)
	if input["additionalProperties"] == nil && input["unevaluatedProperties"] == nil {
		// additionalProperties would not see the properties of a schema's parts.
		if has(input, "$ref", "allOf", "anyOf", "oneOf", "if") {
			input["unevaluatedProperties"] = false
		} else {
			input["additionalProperties"] = false
		}
	}
	return input, nil
}

func has(s object, keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool { return s[keyword] != nil })
}
