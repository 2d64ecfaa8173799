package http

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"behest/internal/kernel/value"
)

// These hold or match names as [headerKey] gives them.
var (
	// ownHeaders are those that Behest sends as a request needs them.
	ownHeaders = []string{"host", "user-agent", "content-type", "content-length", "transfer-encoding", "accept-encoding", "connection"}
	// steeringName finds those that change how a request is read, where it goes, which method it has or whom it comes from.
	steeringName = regexp.MustCompile(`^(upgrade|te|trailer|expect|keep-alive|http2-settings|content-encoding|forwarded|via|proxy(-.*)?` +
		`|x-(forwarded-.*|original-.*|rewrite-url|host|real-ip|http-method|http-method-override|method-override))$`)
	credentialName = regexp.MustCompile(`^(x-)?(token|auth)$|(^|-)(authorization|cookie|secret|password|api-?key|subscription-key` +
		`|(api|auth|access|bearer|private|security)-?token)$`)
)

// headerKey is the same for names that a server may take for one: CGI and its heirs read _ as -.
func headerKey(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

// headerPolicy says which headers of a connector no argument may set.
type headerPolicy struct {
	options Options
	// given holds the keys of the headers that the connector sends with every request.
	given []string
	// credentials holds the keys of those that the document's security schemes name.
	credentials []string
}

func newHeaderPolicy(o Options) headerPolicy {
	p := headerPolicy{options: o}
	for name := range o.Headers {
		p.given = append(p.given, headerKey(name))
	}
	base, err := url.Parse(o.URL)
	urlHasUser := err == nil && base.User != nil
	if o.Bearer != nil || urlHasUser {
		p.given = append(p.given, "authorization")
	}
	return p
}

// sends reports whether each call of op has the header without any argument.
func (p headerPolicy) sends(op, name string) bool {
	key := headerKey(name)
	return slices.Contains(ownHeaders, key) || slices.Contains(p.given, key) || key == headerKey(p.options.settings(op).KeyHeader)
}

// forbids says why a header cannot be an argument of op, or gives "".
func (p headerPolicy) forbids(op, name string) string {
	switch key := headerKey(name); {
	case !httpguts.ValidHeaderFieldName(name):
		return "that is not a valid name"
	case p.sends(op, name):
		return "Behest or the connector sets it"
	case credentialName.MatchString(key) || slices.Contains(p.credentials, key):
		return "it carries a credential"
	case steeringName.MatchString(key):
		return "it decides how or where the request is handled"
	}
	return ""
}

func (d document) credentialHeaders() []string {
	var keys []string
	for _, source := range as[object](as[object](d["components"])["securitySchemes"]) {
		scheme, _ := d.follow(source)
		if scheme["in"] == "header" {
			keys = append(keys, headerKey(as[string](scheme["name"])))
		}
	}
	return keys
}

// header is how an argument is sent as a header.
type header struct {
	name string
	// json writes the value as JSON, and explode an object's fields as key=value.
	required, json, explode bool
}

func (e *endpoint) addHeader(arg string, h header) error {
	for _, other := range e.headers {
		if headerKey(other.name) == headerKey(h.name) {
			return fmt.Errorf("the header %s is given twice; keep one", h.name)
		}
	}
	e.headers[arg] = h
	return nil
}

// headerParameters makes an argument of each header parameter that may be one. The operation cannot
// be used if it requires a header or a cookie that neither an argument nor the connector would send.
func (b *builder) headerParameters(op string, parameters []object, policy headerPolicy) error {
	byKey := map[string]object{}
	for _, p := range parameters {
		name := as[string](p["name"])
		if p["in"] == "header" {
			byKey[headerKey(name)] = p
		}
		if p["in"] == "cookie" && p["required"] == true && !policy.sends(op, "Cookie") {
			return fmt.Errorf("it requires the cookie %s; add Cookie to the connector's headers", name)
		}
	}
	// OpenAPI says to ignore parameters of these names, and of Content-Type.
	delete(byKey, "accept")
	delete(byKey, "authorization")
	if policy.sends(op, "Authorization") {
		// Slack's document calls the Authorization header token.
		delete(byKey, "token")
	}
	for _, key := range sorted(byKey) {
		p := byKey[key]
		name := as[string](p["name"])
		why := policy.forbids(op, name)
		if why != "" && p["required"] == true && !policy.sends(op, name) {
			return fmt.Errorf("it requires the header %s, which cannot be an argument since %s; add it to the connector's headers", name, why)
		}
		if why != "" {
			continue
		}
		if err := b.headerParameter(name, p); err != nil {
			return fmt.Errorf("header %s: %w", name, err)
		}
	}
	return nil
}

func (b *builder) headerParameter(name string, p object) error {
	arg := name
	for b.properties[arg] != nil {
		arg += "_header"
	}
	if err := b.parameter(arg, p); err != nil {
		return err
	}
	isJSON := jsonMedia.MatchString(chooseMedia(as[object](p["content"])))
	return b.addHeader(arg, header{name: name, required: p["required"] == true, json: isJSON, explode: p["explode"] == true})
}

func (e *endpoint) fillHeaders(args object) (http.Header, error) {
	out := http.Header{}
	for _, arg := range sorted(e.headers) {
		h := e.headers[arg]
		text, err := h.text(args[arg])
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", arg, err)
		case text == "" && h.required:
			return nil, fmt.Errorf("%s: the header %s is required, and cannot be null or empty", arg, h.name)
		case args[arg] == nil:
		case text == "":
			// A server may ignore an empty If-Match, and write without its condition.
			return nil, fmt.Errorf("%s: a header cannot be empty; leave the argument out", arg)
		case !httpguts.ValidHeaderFieldValue(text) || text != strings.Trim(text, " \t"):
			return nil, fmt.Errorf("%s: a header holds no line break or other control character, and has no space at either end", arg)
		default:
			out.Set(h.name, text)
		}
	}
	return out, nil
}

// text writes a value in OpenAPI's simple style.
func (h header) text(v any) (string, error) {
	if v == nil {
		return "", nil
	}
	if h.json {
		return value.Text(v), nil
	}
	if text, ok := scalar(v); ok {
		return text, nil
	}
	items := as[[]any](v)
	fields := as[object](v)
	for _, key := range sorted(fields) {
		text, plain := scalar(fields[key])
		if !plain || strings.Contains(key, "=") {
			return "", errors.New("each field is a string, a number or a boolean, with no = in its name")
		}
		if h.explode {
			items = append(items, key+"="+text)
		} else {
			items = append(items, key, text)
		}
	}
	joined := url.Values{}
	err := style{separator: ","}.join(joined, h.name, items)
	return joined.Get(h.name), err
}
