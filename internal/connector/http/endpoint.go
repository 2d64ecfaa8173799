package http

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
)

const (
	mediaJSON = "application/json"
	mediaForm = "application/x-www-form-urlencoded"
	// wholeBody is the argument that holds a body whose fields cannot be arguments.
	wholeBody = "body"
)

var methods = []string{
	http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
}

func isRead(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}

// endpoint is one operation: where each of its arguments goes. An argument that
// is in neither path, query nor headers goes in the body, or in the query if there is none.
type endpoint struct {
	Settings
	method string
	path   template
	query  map[string]style
	// headers holds the arguments that are sent as headers.
	headers map[string]header
	// media is the body's type, or empty for no body.
	media string
	form  map[string]style
	// files names the arguments whose content is sent. RawTypes is set if the one such argument is the
	// whole body, and has the patterns of the types that it may have.
	files, rawTypes []string
	// whole means that the body is the argument [wholeBody].
	whole bool
	// optional means that a body with no fields is left out.
	optional bool
	// failures holds, by field, the value with which the document says that a reply reports a failure.
	failures map[string]bool

	input      *schema.Schema
	definition []byte
}

func newEndpoint(method string, path template) *endpoint {
	return &endpoint{
		method:  method,
		path:    path,
		query:   map[string]style{},
		headers: map[string]header{},
		form:    map[string]style{},
	}
}

// define compiles the arguments' schema and writes the MCP definition.
func (e *endpoint) define(name, description string, input object) error {
	if description == "" {
		description = e.method + " " + e.path.source
	}
	invalid := func(err error) error { return fmt.Errorf("its input schema is invalid: %w; correct the schema", err) }
	definition, err := value.Encode(object{
		"name":        name,
		"description": description,
		"inputSchema": input,
		"annotations": object{"readOnlyHint": isRead(e.method)},
	})
	if err != nil {
		return invalid(err)
	}
	parsed, err := value.Parse(definition)
	if err != nil {
		return invalid(err)
	}
	compiled, err := schema.Foreign(as[object](parsed)["inputSchema"])
	if err != nil {
		return invalid(err)
	}
	e.definition = definition
	e.input = compiled
	return nil
}

// message is the part of a request that arguments decide. A nil body is none.
type message struct {
	path   string
	query  url.Values
	header http.Header
	body   []byte
	// upload takes the place of body where that holds content.
	upload *upload
}

func (e *endpoint) message(args object) (message, error) {
	if err := e.input.Check(args); err != nil {
		return message{}, err
	}
	path, err := e.path.fill(args)
	if err != nil {
		return message{}, err
	}
	headers, err := e.fillHeaders(args)
	if err != nil {
		return message{}, err
	}
	queryArgs, bodyArgs := e.divide(args)
	query, err := e.pairs(queryArgs, e.query)
	if err != nil {
		return message{}, err
	}
	m := message{path: path, query: query, header: headers}
	switch {
	case e.rawTypes != nil:
		m.upload, err = e.rawUpload(bodyArgs)
	case e.media == mediaMultipart:
		m.upload, err = e.multipartUpload(bodyArgs)
	default:
		m.body, err = e.bodyOf(bodyArgs)
	}
	return m, err
}

// divide gives the arguments that go in the query, and those that make the body.
func (e *endpoint) divide(args object) (query, fields object) {
	query = object{}
	fields = object{}
	for name, v := range args {
		_, inQuery := e.query[name]
		_, inHeaders := e.headers[name]
		switch {
		case inHeaders || slices.Contains(e.path.names, name):
		case inQuery || e.media == "":
			query[name] = v
		default:
			fields[name] = v
		}
	}
	return query, fields
}

// bodyOf gives nil if no body is to be sent.
func (e *endpoint) bodyOf(fields object) ([]byte, error) {
	switch {
	case e.media == "", len(fields) == 0 && (e.optional || e.whole):
		return nil, nil
	case e.whole:
		return e.encode(fields[wholeBody])
	}
	return e.encode(fields)
}

func (e *endpoint) encode(body any) ([]byte, error) {
	switch {
	case e.media == mediaForm:
		fields, ok := body.(object)
		if !ok {
			return nil, errors.New("a form's body is an object")
		}
		form, err := e.pairs(fields, e.form)
		if err != nil {
			return nil, err
		}
		return []byte(form.Encode()), nil
	case strings.HasPrefix(e.media, "text/"):
		return []byte(as[string](body)), nil
	}
	return value.Encode(body)
}

// pairs writes a query or a form. A name that the operation does not declare may
// not pass for one that it does: a permit would check one value and the server read another.
func (e *endpoint) pairs(fields object, styles map[string]style) (url.Values, error) {
	out := url.Values{}
	owners := map[string]string{}
	for _, name := range slices.Concat(sorted(e.input.Properties()), sorted(styles)) {
		owners[stem(name)] = name
	}
	for _, name := range sorted(fields) {
		s, declared := styles[name]
		var written []string
		if !declared {
			written = []string{name}
		} else if s.members != nil {
			written = sorted(as[object](fields[name]))
		}
		for _, key := range written {
			if owner, taken := owners[stem(key)]; taken && owner != name {
				return nil, fmt.Errorf("%s could be read as the argument %s", value.Brief(key), value.Brief(owner))
			}
			owners[stem(key)] = name
		}
		if err := s.add(out, name, fields[name]); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return out, nil
}

// stem is the same for names that a server might take for one, such as amount and Amount[0].
func stem(name string) string {
	name, _, _ = strings.Cut(strings.TrimLeft(name, " []"), "[")
	return strings.ToLower(strings.TrimRight(name, " ]"))
}
