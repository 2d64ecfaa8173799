package http

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// endpoints gives the operations that can be used, and why each other one cannot.
func (d document) endpoints(policy headerPolicy) (usable map[string]*endpoint, setAside map[string]string) {
	usable = map[string]*endpoint{}
	setAside = map[string]string{}
	first := map[string]string{} // Where each name was first seen.
	paths := as[object](d["paths"])
	for _, path := range sorted(paths) {
		if strings.HasPrefix(path, "x-") {
			continue
		}
		item, err := d.follow(paths[path])
		if err != nil {
			setAside[path] = err.Error()
		}
		for _, method := range methods {
			op, ok := item[strings.ToLower(method)].(object)
			if !ok {
				continue
			}
			name := nameOf(as[string](op["operationId"]), method, path)
			where := method + " " + path
			// Neither keeps the name, or a permit written for one could come to mean the other.
			if first[name] != "" {
				delete(usable, name)
				setAside[name] = fmt.Sprintf("%s and %s have the same name; give each its own operationId", first[name], where)
				continue
			}
			first[name] = where
			e, err := d.endpoint(name, method, path, item, op, policy)
			if err != nil {
				setAside[name] = where + ": " + err.Error()
				continue
			}
			usable[name] = e
		}
	}
	return usable, setAside
}

var nonWord = regexp.MustCompile(`[^A-Za-z0-9]+`)

// nameOf names GET /orders/{id}, if it has no id, get_orders_by_id.
func nameOf(id, method, path string) string {
	name := notInName.ReplaceAllString(id, "_")
	if strings.Trim(name, "_") != "" {
		return name
	}
	name = strings.ToLower(method) + "_" + strings.ReplaceAll(path, "{", "_by_")
	return strings.TrimSuffix(nonWord.ReplaceAllString(name, "_"), "_")
}

// builder gathers one operation's arguments.
type builder struct {
	*endpoint
	*converter
	properties object
	required   []any
	// others is the schema of the arguments that are not named.
	others any
}

func (d document) endpoint(name, method, path string, item, op object, policy headerPolicy) (*endpoint, error) {
	parameters, err := d.parameters(item, op)
	if err != nil {
		return nil, err
	}
	route, err := documentedTemplate(path, parameters)
	if err != nil {
		return nil, err
	}
	b := &builder{
		endpoint:   newEndpoint(method, route),
		converter:  &converter{doc: d, defs: object{}, names: map[string]string{}},
		properties: object{},
		required:   []any{},
		others:     false,
	}
	if err := b.parameters(parameters); err != nil {
		return nil, err
	}
	if op["requestBody"] != nil && !isRead(method) {
		if err := b.body(op["requestBody"]); err != nil {
			return nil, err
		}
	}
	// Headers come last, so that one never takes the name of another argument.
	if err := b.headerParameters(name, parameters, policy); err != nil {
		return nil, err
	}
	if b.err != nil {
		return nil, b.err
	}
	b.failures = d.failureFlags(op)
	input := object{"type": "object", "properties": b.properties, "required": b.required, "additionalProperties": b.others}
	if len(b.defs) > 0 {
		input["$defs"] = b.defs
	}
	description := strings.Join(slices.Compact([]string{as[string](op["summary"]), as[string](op["description"])}), "\n\n")
	if err := b.define(name, strings.TrimSpace(description), input); err != nil {
		return nil, err
	}
	return b.endpoint, nil
}

// parameters gives a path's and then an operation's, of which the later wins.
func (d document) parameters(item, op object) ([]object, error) {
	var all []object
	for _, source := range slices.Concat(as[[]any](item["parameters"]), as[[]any](op["parameters"])) {
		p, err := d.follow(source)
		if err != nil {
			return nil, err
		}
		all = append(all, p)
	}
	return all, nil
}

// documentedTemplate reads a path, in which a parameter may hold slashes if the document says so.
func documentedTemplate(path string, parameters []object) (template, error) {
	t, err := parseTemplate(path)
	if err != nil {
		return t, err
	}
	for _, p := range parameters {
		if p["in"] != "path" {
			continue
		}
		name := as[string](p["name"])
		t.slashes[name] = p["x-multi-segment"] == true || p["allowReserved"] == true || strings.Contains(path, "{+"+name+"}")
	}
	return t, nil
}

// parameters adds the arguments of the path and the query.
func (b *builder) parameters(list []object) error {
	byPlace := map[string]object{}
	for _, p := range list {
		name := as[string](p["name"])
		switch in := as[string](p["in"]); {
		case name == "" || !slices.Contains([]string{"path", "query", "header", "cookie"}, in):
			return fmt.Errorf("the parameter %q in %q is not one of OpenAPI 3; "+
				"give it a name and a place, or make it the requestBody", name, in)
		case in == "query" && slices.Contains(b.path.names, name):
			return fmt.Errorf("%q is in both the path and the query; rename the one in the path", name)
		case in == "query" || in == "path" && slices.Contains(b.path.names, name):
			byPlace[name] = p
		}
	}
	for _, name := range sorted(byPlace) {
		if err := b.parameter(name, byPlace[name]); err != nil {
			return fmt.Errorf("parameter %s: %w", name, err)
		}
	}
	b.required = b.path.require(b.properties, b.required)
	return nil
}

func (b *builder) parameter(name string, p object) error {
	source := p["schema"]
	content := as[object](p["content"])
	media := chooseMedia(content)
	if media != "" {
		source = as[object](content[media])["schema"]
	}
	s := b.convert(source, nil)
	if described, ok := s.(object); ok && as[string](p["description"]) != "" {
		described["description"] = p["description"]
	}
	b.properties[name] = s
	if p["required"] == true {
		b.required = include(b.required, name)
	}
	if p["in"] == "path" && p["style"] != nil && p["style"] != "simple" {
		return fmt.Errorf("the style %v is not supported in a path; write this operation as a route", p["style"])
	}
	if p["in"] != "query" {
		return nil
	}
	if media != "" {
		b.query[name] = style{json: jsonMedia.MatchString(media)}
		return nil
	}
	written, err := styleOf(p, b.members(source))
	if err != nil {
		return err
	}
	b.query[name] = written
	return nil
}

// members gives the properties that a schema names, or nil.
func (b *builder) members(source any) object {
	var all object
	for _, part := range b.parts(source) {
		properties := as[object](part["properties"])
		if all == nil {
			all = maps.Clone(properties)
		} else {
			maps.Copy(all, properties)
		}
	}
	return all
}
