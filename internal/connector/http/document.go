package http

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"behest/internal/kernel/value"
)

// document is an OpenAPI document, with its numbers exact.
type document object

func readDocument(data []byte) (document, error) {
	v, err := parseJSONOrYAML(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if err != nil {
		return nil, fmt.Errorf("%w; correct its JSON or YAML", err)
	}
	doc := as[object](v)
	version := fmt.Sprint(doc["openapi"], ".")
	switch {
	case doc["swagger"] != nil:
		return nil, errors.New("it is Swagger 2; convert it to OpenAPI 3, for example with swagger2openapi")
	case !strings.HasPrefix(version, "3.0.") && !strings.HasPrefix(version, "3.1."):
		return nil, fmt.Errorf("its openapi field is %s; give a document of version 3.0 or 3.1", value.Brief(doc["openapi"]))
	}
	return doc, nil
}

func parseJSONOrYAML(data []byte) (any, error) {
	if v, err := value.ParseAnySize(data); err == nil {
		return v, nil
	}
	var root yaml.Node
	if err := yaml.Unmarshal(data, &root); err != nil {
		return nil, err
	}
	if len(root.Content) == 0 {
		return nil, nil
	}
	x := &expansion{left: 4*len(data) + 1<<20}
	return x.value(root.Content[0], 0)
}

// expansion turns YAML into a value, and bounds the bytes that aliases expand to.
type expansion struct{ left int }

func (x *expansion) value(n *yaml.Node, depth int) (any, error) {
	x.left -= 1 + len(n.Value)
	if x.left < 0 || depth > 2*value.MaxDepth {
		return nil, fmt.Errorf("line %d: it nests too deeply, or its aliases expand too far", n.Line)
	}
	switch n.Kind {
	case yaml.AliasNode:
		return x.value(n.Alias, depth+1)
	case yaml.MappingNode:
		return x.mapping(n, depth)
	case yaml.SequenceNode:
		return x.sequence(n, depth)
	}
	return yamlScalar(n), nil
}

func (x *expansion) sequence(n *yaml.Node, depth int) ([]any, error) {
	list := make([]any, len(n.Content))
	for i, item := range n.Content {
		v, err := x.value(item, depth+1)
		if err != nil {
			return nil, err
		}
		list[i] = v
	}
	return list, nil
}

func (x *expansion) mapping(n *yaml.Node, depth int) (object, error) {
	fields := object{}
	for i := 0; i < len(n.Content); i += 2 {
		key := n.Content[i]
		if _, twice := fields[key.Value]; twice {
			return nil, fmt.Errorf("line %d: %q is given twice", key.Line, key.Value)
		}
		x.left -= len(key.Value)
		v, err := x.value(n.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		fields[key.Value] = v
	}
	for _, merged := range append(as[[]any](fields["<<"]), fields["<<"]) {
		for key, v := range as[object](merged) {
			if _, set := fields[key]; !set {
				fields[key] = v
			}
		}
	}
	delete(fields, "<<")
	return fields, nil
}

var hexOrOctal = regexp.MustCompile(`^(0x[0-9a-fA-F]{1,64}|0o[0-7]{1,64})$`)

// yamlScalar follows YAML 1.2's core schema, in which a date and "no" are strings.
func yamlScalar(n *yaml.Node) any {
	if n.Style != 0 && n.ShortTag() == "!!str" {
		return n.Value
	}
	switch n.Value {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "true", "True", "TRUE":
		return true
	case "false", "False", "FALSE":
		return false
	}
	if hexOrOctal.MatchString(n.Value) {
		whole, _ := new(big.Int).SetString(n.Value, 0)
		return value.Number(whole.String())
	}
	if d, err := value.ParseDecimal(n.Value); err == nil {
		return d.Number()
	}
	return n.Value
}

var unescapeToken = strings.NewReplacer("~1", "/", "~0", "~")

// at gives what a $ref points to. It reads no other document.
func (d document) at(ref string) (any, error) {
	pointer, err := url.PathUnescape(ref)
	if err != nil || !strings.HasPrefix(pointer, "#/") {
		return nil, fmt.Errorf("it refers to %s, and Behest follows only a $ref that starts with #/; "+
			"bundle the document into one file", value.Brief(ref))
	}
	var v any = object(d)
	for token := range strings.SplitSeq(pointer[2:], "/") {
		list := as[[]any](v)
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(list) {
			v = list[i]
			continue
		}
		v = as[object](v)[unescapeToken.Replace(token)]
		if v == nil {
			return nil, fmt.Errorf("it refers to %s, which is not in the document; correct the $ref", value.Brief(ref))
		}
	}
	return v, nil
}

// follow gives the path item, parameter or request body that v is or refers to.
func (d document) follow(v any) (object, error) {
	for range value.MaxDepth {
		ref, ok := as[object](v)["$ref"].(string)
		if !ok {
			return as[object](v), nil
		}
		target, err := d.at(ref)
		if err != nil {
			return nil, err
		}
		v = target
	}
	return nil, errors.New("a $ref leads back to itself; correct it")
}
