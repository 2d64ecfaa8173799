package http

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
)

var (
	jsonMedia = regexp.MustCompile(`(?i)^application/([\w.-]+\+)?json\s*(;[ -~]*)?$`)
	formMedia = regexp.MustCompile(`(?i)^` + mediaForm + `\s*(;|$)`)
	anyMedia  = regexp.MustCompile(`^(\*/\*|application/\*(\+json)?)$`)
	textMedia = regexp.MustCompile(`^text/[\w.+-]+\s*(;[ -~]*)?$`)
)

var errBodyClash = fmt.Errorf("its body and a parameter would both be the argument %q; write this operation as a route", wholeBody)

// chooseMedia gives the best of the types that Behest can write from plain values, or "".
func chooseMedia(content object) string {
	if _, ok := content[mediaJSON]; ok {
		return mediaJSON
	}
	offered := sorted(content)
	for _, kind := range []*regexp.Regexp{jsonMedia, formMedia, anyMedia, textMedia} {
		if i := slices.IndexFunc(offered, kind.MatchString); i >= 0 {
			return offered[i]
		}
	}
	return ""
}

// body adds the arguments that make the request's body.
func (b *builder) body(source any) error {
	body, err := b.doc.follow(source)
	if err != nil {
		return err
	}
	content := as[object](body["content"])
	if len(content) == 0 {
		return nil
	}
	b.media = chooseMedia(content)
	chosen := as[object](content[b.media])
	shape := chosen["schema"]
	switch {
	case b.media == "":
		return b.uploadBody(content, body["required"] == true)
	case anyMedia.MatchString(b.media):
		b.media = mediaJSON
	case textMedia.MatchString(b.media):
		shape = object{"type": "string"}
	case formMedia.MatchString(b.media):
		b.media = mediaForm
		if err := b.encodings(shape, as[object](chosen["encoding"])); err != nil {
			return err
		}
	}
	// Documents often leave out required, and a server that expects JSON takes {} better than nothing.
	b.optional = body["required"] != true && b.method == http.MethodDelete
	if b.flatten(shape) {
		return nil
	}
	if b.properties[wholeBody] != nil {
		return errBodyClash
	}
	b.whole = true
	b.properties[wholeBody] = b.convert(shape, nil)
	if body["required"] == true {
		b.required = include(b.required, wholeBody)
	}
	return nil
}

// encodings reads how each field of a form is written. With no style, an object is JSON.
func (b *builder) encodings(shape any, encodings object) error {
	fields := b.members(shape)
	for _, name := range sorted(fields) {
		encoding := as[object](encodings[name])
		if !has(encoding, "style", "explode") {
			b.form[name] = style{jsonObjects: true, json: jsonMedia.MatchString(as[string](encoding["contentType"]))}
			continue
		}
		s, err := styleOf(encoding, b.members(fields[name]))
		if err != nil {
			return fmt.Errorf("field %s: %w", name, err)
		}
		b.form[name] = s
	}
	return nil
}

// wholeObjectKeywords speak of an object as a whole, so they would be wrong of
// one that holds parameters too.
var wholeObjectKeywords = []string{
	"oneOf", "anyOf", "not", "if", "enum", "const", "minProperties", "maxProperties",
	"patternProperties", "propertyNames", "dependentRequired", "dependentSchemas", "$dynamicRef",
}

// flatten makes each of a body's properties an argument, if that keeps the schema's meaning.
func (b *builder) flatten(shape any) bool {
	parts := b.parts(shape)
	hidden := b.readOnly(shape)
	sources := map[string][]any{}
	isObject := false
	var required []string
	var others any
	for _, part := range parts {
		typed := part["type"] == "object" || slices.Contains(as[[]any](part["type"]), "object")
		if has(part, wholeObjectKeywords...) || part["type"] != nil && !typed {
			return false
		}
		isObject = isObject || typed || has(part, "properties")
		for name, s := range as[object](part["properties"]) {
			sources[name] = append(sources[name], s)
		}
		for _, item := range as[[]any](part["required"]) {
			if name, ok := item.(string); ok && !hidden[name] {
				required = append(required, name)
				sources[name] = append(sources[name], nil) // It is an argument even if no part describes it.
			}
		}
		for _, rest := range []any{part["additionalProperties"], part["unevaluatedProperties"]} {
			if others == nil || rest == false {
				others = rest
			}
		}
	}
	clashes := func(name string) bool { return !hidden[name] && b.properties[name] != nil }
	if !isObject || slices.ContainsFunc(sorted(sources), clashes) {
		return false
	}
	for _, name := range sorted(sources) {
		if hidden[name] {
			continue
		}
		all := slices.DeleteFunc(sources[name], func(s any) bool { return s == nil })
		switch {
		case len(all) == 0:
			b.properties[name] = object{}
		case len(all) == 1:
			b.properties[name] = b.convert(all[0], nil)
		default:
			b.properties[name] = b.convert(object{"allOf": all}, nil)
		}
	}
	for _, name := range required {
		b.required = include(b.required, name)
	}
	// An object that names no field is free-form; one that names some allows others only by saying so.
	freeForm := len(sources) == 0 && b.members(shape) == nil
	b.others = b.convert(cmp.Or[any](others, freeForm), nil)
	return true
}
