package syntax_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"behest/internal/kernel/value"
	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
	"behest/internal/load/task"
	"behest/schemas"
)

// stranger is no key and no choice, and is too unlike any to be taken for a misspelling.
const stranger = "zzzzzzzzzzzz"

const mend = "mend schemas/definitions.yaml, and run `make schemas`"

func sure[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// published is one JSON Schema, with the loader of the same kind of file.
type published struct {
	source   any
	compiled *jsonschema.Schema
	load     func(text []byte) error
}

func everyKey(name string) []byte {
	return sure(os.ReadFile("testdata/every-key." + name + ".yaml"))
}

func publish(name string) published {
	p := published{source: sure(value.Parse(sure(schemas.JSON(name))))}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("behest:///schema", p.source); err != nil {
		panic(err)
	}
	p.compiled = compiler.MustCompile("behest:///schema")
	setting := task.Env{Config: sure(config.Load(source.File{Path: "/behest.yaml", Text: everyKey("behest")}, "/"))}
	p.load = func(text []byte) (err error) {
		file := source.File{Path: "/file.yaml", Text: text, Others: map[string][]byte{"/child.yaml": []byte("{purpose: Help, steps: {one: {compute: 1}}}")}}
		if name == "task" {
			_, _, err = task.Check(file, task.Given{}, setting)
		} else {
			_, err = config.Load(file, "/")
		}
		return err
	}
	return p
}

func parsed(text []byte) any {
	r := syntax.NewReader(syntax.Options{})
	return sure(r.Parse(text), r.Err()).Value
}

var yamlBlock = regexp.MustCompile("(?ms)^```yaml\n(# (\\S+)\n.*?)^```$")

// samples gives the project's own files of one kind, by where they are.
func samples(t *testing.T, name string) map[string]any {
	all := map[string]any{}
	add := func(place, file string, text []byte) {
		v := parsed(text)
		if top, _ := v.(map[string]any); name == "task" && top["purpose"] != nil || name == "behest" && strings.HasSuffix(file, "behest.yaml") {
			all[place] = v
		}
	}
	const top = "../../../"
	for _, root := range []string{"testdata", "../loadtest", top + "examples", top + "docs", top + "README.md", top + "eval/agentdojo/grants"} {
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			switch filepath.Ext(path) {
			case ".yaml":
				add(path, path, sure(os.ReadFile(path)))
			case ".md":
				for i, block := range yamlBlock.FindAllSubmatch(sure(os.ReadFile(path)), -1) {
					add(fmt.Sprintf("%s, example %d", path, i+1), string(block[2]), block[1])
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return all
}

func TestEveryExampleFitsItsSchema(t *testing.T) {
	for _, name := range schemas.Names {
		p, all := publish(name), samples(t, name)
		if len(all) < 10 {
			t.Errorf("only %d samples of %s were found", len(all), name)
		}
		for place, sample := range all {
			if err := p.compiled.Validate(sample); err != nil {
				t.Errorf("%s: %v\n%s", place, err, mend)
			}
		}
	}
}

// The loader names all that it knows of a place when it meets a stranger there, and so does
// a schema. This puts one in each place of the every-key files, and compares the answers.
func TestTheSchemasKnowWhatTheLoaderKnows(t *testing.T) {
	syntax.ListAll(t)
	// Some keys are known only beside others or in one file, so the answers for each part of a schema are pooled.
	parts, known := map[string][]string{}, map[string][]string{}
	for _, name := range schemas.Names {
		p, whole := publish(name), parsed(everyKey(name))
		if err := p.load(everyKey(name)); err != nil {
			t.Fatal(err)
		}
		at := func(pointer string) string {
			if strings.HasPrefix(pointer, "/definitions/") {
				return pointer
			}
			return name + pointer
		}
		eachClosed(p.source, "", func(pointer string, words []string) { parts[at(pointer)] = words })
		eachStranger(whole, nil, func(path []string, isKey bool) {
			loader := listed(p.load([]byte(value.Text(whole))))
			pointers := refusers(p.compiled.Validate(whole), path)
			// A field's own JSON Schema is left open, and a choice may be among names that the file defines.
			if isKey && (loader != nil) != (pointers != nil) && !slices.Contains(loader, "additionalProperties") {
				t.Errorf("%s: at %v, only one of the loader and the schema refuses an unknown key; %s", name, path, mend)
			}
			for _, pointer := range pointers {
				known[at(pointer)] = append(known[at(pointer)], loader...)
			}
		})
	}
	// The loader lists these among the words so as to say that they take a map.
	const doubt = "/definitions/traits/properties/on_doubt/then"
	parts[doubt] = append(parts[doubt], "keyed", "verify")

	for pointer, words := range parts {
		loader := slices.Compact(slices.Sorted(slices.Values(known[pointer])))
		if slices.Sort(words); loader == nil {
			t.Errorf("nothing in testdata/every-key.*.yaml reaches %s; add an example", pointer)
		} else if !slices.Equal(words, loader) {
			t.Errorf("%s has\n%v, and the loader\n%v; %s", pointer, words, loader, mend)
		}
	}
}

// eachClosed visits the parts of a schema that list all their keys or choices.
func eachClosed(part any, pointer string, visit func(pointer string, words []string)) {
	switch part := part.(type) {
	case map[string]any:
		var words []string
		if part["additionalProperties"] == false {
			words = slices.Collect(maps.Keys(part["properties"].(map[string]any)))
		}
		choices, _ := part["enum"].([]any)
		for _, choice := range choices {
			words = append(words, choice.(string))
		}
		if words != nil {
			visit(pointer, words)
		}
		for key, inner := range part {
			eachClosed(inner, pointer+"/"+key, visit)
		}
	case []any:
		// The alternatives of `several` are one part, written twice.
		if len(part) > 0 {
			eachClosed(part[0], pointer+"/0", visit)
		}
	}
}

// eachStranger adds a key to each map in turn, and replaces each of their strings, for the time of one visit.
func eachStranger(v any, path []string, visit func(path []string, isKey bool)) {
	switch v := v.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			inner := append(slices.Clip(path), key)
			if text, isText := v[key].(string); isText {
				v[key] = stranger
				visit(inner, false)
				v[key] = text
			}
			eachStranger(v[key], inner, visit)
		}
		v[stranger] = map[string]any{}
		visit(path, true)
		delete(v, stranger)
	case []any:
		for i, item := range v {
			eachStranger(item, append(slices.Clip(path), strconv.Itoa(i)), visit)
		}
	}
}

// listed gives the keys or the choices that the loader offers in the stranger's place.
func listed(err error) []string {
	problems, _ := errors.AsType[syntax.Problems](err)
	for _, p := range problems {
		refused := strings.Contains(p.Message, `unknown key "`+stranger) || strings.Contains(p.Message, `cannot be "`+stranger)
		if words, lists := strings.CutPrefix(p.Hint, "use one of "); refused && lists {
			return strings.Split(words, ", ")
		}
	}
	return nil
}

// refusers gives the parts of a schema that found a key or a choice at path unknown.
func refusers(err error, path []string) (pointers []string) {
	failure, _ := errors.AsType[*jsonschema.ValidationError](err)
	if failure == nil {
		return nil
	}
	switch failure.ErrorKind.(type) {
	case *kind.AdditionalProperties, *kind.Enum:
		if _, pointer, _ := strings.Cut(failure.SchemaURL, "#"); slices.Equal(failure.InstanceLocation, path) {
			pointers = append(pointers, strings.ReplaceAll(pointer, "/anyOf/1/items", "/anyOf/0"))
		}
	}
	for _, cause := range failure.Causes {
		pointers = append(pointers, refusers(cause, path)...)
	}
	return pointers
}
