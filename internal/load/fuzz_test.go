package load_test

import (
	"errors"
	"testing"

	"behest/internal/kernel/value"
	"behest/internal/load"
	"behest/internal/record/entry"
)

func seed(f *testing.F, mistakes []mistake, examples ...string) {
	for _, m := range mistakes {
		if len(m.text) < 400 {
			f.Add(m.text)
		}
	}
	for _, name := range examples {
		f.Add(example(name))
	}
}

func explained(t *testing.T, err error) {
	problems, _ := errors.AsType[load.Problems](err)
	if len(problems) == 0 {
		t.Fatalf("no result and no problem: %v", err)
	}
	for _, p := range problems {
		if p.Line < 1 || p.Message == "" || p.Hint == "" {
			t.Fatalf("%+v lacks a line, a cause or a next step", p)
		}
	}
}

func FuzzTask(f *testing.F) {
	seed(f, wrongTasks, "grant", "workflow")
	f.Fuzz(func(t *testing.T, text string) {
		draft, _, err := load.Check(file(text), load.Given{}, home)
		if err != nil || draft == nil {
			explained(t, err)
		}
		issued, err := load.Task(file(text), load.Given{}, home)
		if issued == nil {
			explained(t, err)
		} else if err := value.Decode(must(value.Encode(issued)), &entry.Issued{}); err != nil {
			t.Fatalf("the task cannot be read back: %v", err)
		}
	})
}

func FuzzConfig(f *testing.F) {
	seed(f, wrongConfigs, "behest")
	f.Fuzz(func(t *testing.T, text string) {
		if o, err := load.Config(file(text), "/users/clerk"); o == nil {
			explained(t, err)
		} else if err := o.Check(reachable); err != nil {
			explained(t, err)
		}
	})
}
