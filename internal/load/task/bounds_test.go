package task_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"behest/internal/kernel/grant"
	"behest/internal/load/loadtest"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
	"behest/internal/load/task"
)

func copies(n int, text string) string { return strings.Repeat(text+",", n-1) + text }

// numbered joins n texts, each with its index in place of %d.
func numbered(n int, format string) string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(texts, ",")
}

func limiting(constraint string) string {
	return `{"op":"files.read","args":{"path":` + constraint + `}}`
}

func delegate(permits string) error {
	_, err := task.Delegation(loadtest.Object(`{"purpose":"p","permits":[`+permits+`]}`), "/tasks", boundsEnv)
	return err
}

func ask(permits string) error {
	_, err := task.Widening(source.File{Path: "the request", Text: []byte("[" + permits + "]")}, true, &grant.Grant{}, boundsEnv)
	return err
}

var boundsEnv = task.Env{Config: loadtest.Config, Catalog: loadtest.Catalog}

func TestTheLimitsOfWhatAnAgentWrites(t *testing.T) {
	const from = `{"from":{"op":"files.read","field":"text"}}`
	for _, c := range []struct {
		read    func(permits string) error
		permits func(n int) string
		within  int
		want    string
	}{
		{delegate, func(n int) string { return limiting(`{"match":"` + strings.Repeat("(.*a){1000}", n) + `"}`) }, 4, "limit of 25000"},
		{ask, func(n int) string { return limiting(`{"glob":"/` + strings.Repeat("{a,b}", n) + `"}`) }, 13, "limit of 10000"},
		{ask, func(n int) string { return `{"op":"files.read","name":"` + strings.Repeat("n", n) + `"}` }, 256, "limit of 256 bytes"},
		{ask, func(n int) string { return `{"op":"files.` + strings.Repeat("*", n-len("files.")) + `"}` }, 256, "must be an operation"},
		{delegate, func(n int) string { return copies(n, limiting(from)) }, 20, "limit of 20 from"},
		{delegate, func(n int) string { return limiting(`{"in":[` + copies(n-8, "0") + `]}`) }, syntax.MaxNodes, "limit of 100000 values"},
		{ask, func(n int) string { return limiting(`{"in":[` + copies(n-5, `",{"`) + `]}`) }, syntax.MaxDataMarks, "limit of 20000"},
	} {
		if err := c.read(c.permits(c.within)); err != nil {
			t.Errorf("just within the %s: %.300v", c.want, err)
		}
		if err := c.read(c.permits(c.within + 1)); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("just past the %s: %.300v", c.want, err)
		}
	}
}

func TestACostlyFileIsRefusedBeforeItTakesMemory(t *testing.T) {
	load := func(keys string) error {
		_, err := task.Load(source.File{Path: "/tasks/task.yaml", Text: []byte("{purpose: p, " + keys + "}")}, task.Given{}, boundsEnv)
		return err
	}
	longKey := `"` + strings.Repeat("k", 500_000) + `"`
	for _, c := range []struct {
		read       func(string) error
		text, want string
	}{
		{delegate, limiting(`{"any_of":[` + copies(100, `{"match":"(?i)`+strings.Repeat("[B-\U0001e942]", 100)+`"}`) + `]}`), "work limit"},
		{delegate, `{` + longKey + `:[` + copies(50_000, "[]") + `]}`, "unknown key"},
		{delegate, `{` + numbered(50_000, `"key%d":0`) + `}`, "unknown key"},
		{load, "budget: [" + copies(400_000, "0") + "]", "limit of 200000"},
		{load, "purpose2: '" + strings.Repeat(",", 199_000) + "'", "unknown key"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := c.read(c.text)
		runtime.ReadMemStats(&after)
		text := fmt.Sprint(err)
		if took := after.TotalAlloc - before.TotalAlloc; !strings.Contains(text, c.want) || len(text) > 100_000 || took > 64<<20 {
			t.Errorf("%.60s: %.200s, in %d bytes and after %d MiB", c.text, text, len(text), took>>20)
		}
	}
}
