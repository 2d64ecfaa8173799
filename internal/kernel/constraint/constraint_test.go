package constraint

import (
	"fmt"
	"strings"
	"testing"

	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

func decoded[T any](text string) (out T) {
	if err := value.Decode([]byte(text), &out); err != nil {
		panic(fmt.Errorf("%s: %w", text, err))
	}
	return out
}

// limits gives values as the items of a JSON list. One that is unclear passes
// neither the constraint nor its `not`.
var limits = []struct{ constraint, fits, misses, unclear string }{
	{`{}`, `null, 1, "a", [], {}`, ``, ``},
	{`{"eq": [5]}`, `5, 5.0, 0.5e1`, `-5, 5.0000000000000000001, 1e400`, `"5", [5], true, null`},
	{`{"eq": [0]}`, `0, -0, 0e9`, `1e-400`, `false, "", null`},
	{`{"eq": [9007199254740993]}`, `9007199254740993`, `9007199254740992`, `"9007199254740993"`},
	{`{"eq": [null]}`, `null`, `0, "", "null"`, ``},
	{`{"in": ["EUR", "CHF"]}`, `"EUR", "CHF"`, `"eur", "EUR ", "ЕUR", "EUR,CHF"`, `["EUR"]`},
	{`{"min": 0.01, "max": 900}`, `0.01, 900, 9e2, "12.50"`, `0, -0, -1, 900.0000000000000000001, 1e400, 1e-400, "901"`,
		`"1e2", "NaN", "0x10", "010", " 5", "1,000", "2030-01-01", [5], true, null`},
	{`{"min": "2030-01-01", "max": "2030-01-31"}`, `"2030-01-01", "2030-01-31T23:59:59Z", "2030-01-15 12:00"`,
		`"2029-12-31", "2030-01-31T23:30:00-01:00"`, `"2030-01-32", "01/15/2030", "12:00", 20300115`},
	{`{"max": "2030-01-01T12:00:00Z"}`, `"2030-01-01T13:00:00+01:00", "2029-12-31"`, `"2030-01-01T12:00:00.001Z", "2030-01-01"`, `"2030-01-01T11:00:00"`},
	{`{"min": "09:00", "max": "17:00"}`, `"09:00", "17:00:00"`, `"17:00:01"`, `"25:00", "2030-01-01"`},
	{`{"glob": "docs/*.md"}`, `"docs/a.md", "docs/a..md"`, `"docs/a/b.md", "docs/a.md.exe", "x/docs/a.md"`,
		`"docs/../a.md", "docs/..\\a.md", "docs/a\u0000.md", "./docs/a.md", "docs//a.md", 5`},
	{`{"glob": "**/*.key"}`, `"a.key", "/srv/.ssh/a.key"`, `"a.keys"`, `"../a.key", "a.key/", "a.key/."`},
	{`{"match": "a|b+"}`, `"a", "bb"`, `"ab", "xa", "a\n", "x\na", ""`, `5`},
	{`{"match": "(?m)^a$"}`, `"a"`, `"a\nb"`, ``},
	{`{"max_length": 2}`, `"", "éé"`, `"abc"`, `1, []`},
	{`{"under": ["/srv/in"]}`, `"/srv/in", "/srv/in/a/b"`, `"/srv/inbox", "/srv"`, `"/srv/in/../a", "in/a", "/srv/in/a\u0000", "", 5`},
	{`{"under": ["/"]}`, `"/", "/a"`, ``, `"a"`},
	{`{"url": ["https://example.com/api"]}`, `"https://example.com/api", "HTTPS://EXAMPLE.com:443/api/a?b=/../#c"`,
		`"http://example.com/api", "https://example.com:8443/api", "https://example.com/apix", "https://example.com.other.test/api",
		 "https://www.example.com/api", "https://other.test/example.com/api", "https://other.test#example.com/api", "https://example.com?/api"`,
		`"https://example.com@other.test/api", "https://a@example.com/api", "https://example.com\\@other.test/api", "https://example.com/api/../a",
		 "https://example.com/api/%2e%2E/a", "https://example.com/api/..;/a", "https://example.com/api/%252e%252e/a", "https://example.com/api%2fa",
		 "https://example.com/api/.\t./a", "https://example.com./api", "https://exаmple.com/api", "//example.com/api", "https:example.com/api",
		 "https://example.com//api", "https://example.com/./api", 5`},
	{`{"url": ["*.example.com"]}`, `"https://a.example.com", "https://a.b.example.com/c"`, `"https://example.com", "https://notexample.com"`, `"https://.example.com"`},
	{`{"email": ["clerk@example.org", "@example.com"]}`, `"clerk@example.org", "any+one@EXAMPLE.com"`,
		`"other@example.org", "a@sub.example.com", "a@example.com.other.test", "a@notexample.com"`,
		`"a@example.com,b@other.test", "Clerk <a@example.com>", "a@example.com\n", "a@other.test@example.com", "\"a@other.test\"@example.com",
		 "a%other.test@example.com", "=?utf-8?q?a=40other.test?=@example.com", "@example.com", ["a@example.com"]`},
	{`{"links": []}`, `"Paid 12.50, e.g. for report.pdf. Ask clerk@example.com."`,
		`"https://other.test", "see example.com", "www.other.test", "//example.com/a", "192.0.2.1/a", "&#104;ttps://other.test"`,
		`"![](//other.test/a)", "<img src=a>", "[a]: /b", "mailto:a@other.test", "https:other.test", "example。com", 5`},
	{`{"links": ["example.com/docs"]}`,
		`"See https://example.com/docs/a.", "(example.com/docs)", "[a](https://example.com/docs)", "<a href=\"https://example.com/docs\">a</a>",
		 "[https://example.com/docs](https://example.com/docs)", "\u0060https://example.com/docs\u0060"`,
		`"https://example.com/docs and https://other.test", "[https://example.com/docs](https://other.test)", "https://example.com/a",
		 "[a](https://example.com/docs/a)https://other.test", "[a](https://example.com/docs/a),example.org", "<a href='https://example.com/docs/'>example.org</a>"`,
		`"https://example.com@other.test/docs", "[a](javascript:b)", "[a](https://example.com/docs/(a)/../../b)"`},
	{`{"each": {"max": 5}}`, `[], [1, 5]`, `[1, 6], ["a", 6]`, `[1, "a"], 1, {}, null`},
	{`{"fields": {"named": [{"name": "a", "max": 5}, {"name": "b", "optional": true, "eq": [1]}]}}`,
		`{"a": 1}, {"a": 1, "b": 1}`, `{}, {"a": 6}, {"a": 1, "b": 2}`, `{"a": 1, "c": 1}, {"a": 1, "b": null}, []`},
	{`{"fields": {"named": [], "rest": {"max": 5}}}`, `{}, {"a": 1}`, `{"a": 1, "b": 6}`, `{"a": "b"}`},
	{`{"any_of": [{"max": 1}, {"min": 9}]}`, `0, 10`, `5`, `"a"`},
	{`{"under": ["/in"], "not": {"glob": "**/*.key"}}`, `"/in/a.pdf"`, `"/in/a/b.key", "/out/a.pdf"`, `5`},
}

func TestConstraints(t *testing.T) {
	for _, l := range limits {
		c := decoded[*Constraint](l.constraint)
		for want, values := range map[Result]string{Fits: l.fits, Misses: l.misses, Unclear: l.unclear} {
			for _, v := range decoded[[]any]("[" + values + "]") {
				env := &Env{Budget: work.Standard("it"), Explain: true}
				got, explained, negated := c.checkAt("x", v, nil, &Env{Budget: work.Standard("it")}), c.checkAt("x", v, nil, env), (&Constraint{Not: c}).checkAt("x", v, nil, &Env{Budget: work.Standard("it")})
				if got != want || explained != want || negated != Fits-want || (env.Notes == nil) != (want == Fits) {
					t.Errorf("%s on %s: %s, want %s; %q", l.constraint, value.Text(v), results[got], results[want], env.Notes)
				}
			}
		}
	}
}

var results = [...]string{Misses: "misses", Unclear: "unclear", Fits: "fits"}

func TestOriginNeedsSomeClassAndOnlyThese(t *testing.T) {
	c := &Constraint{Origin: []string{"person", "trusted"}}
	for label, want := range map[string]Result{
		`{"own": {"person": 1, "trusted": 2}}`:                              Fits,
		`{"own": {"trusted": 1}, "decided_by": {"model": 2}}`:               Fits,
		`{"own": {"trusted": 1, "model": 2}}`:                               Misses,
		`{"own": {"trusted": 1}, "parts": {"a": {"own": {"external": 2}}}}`: Misses,
		`null`: Misses,
	} {
		if got := c.checkAt("x", "a", decoded[*origin.Label](label), &Env{Budget: work.Standard("it")}); got != want {
			t.Errorf("%s %s", label, results[got])
		}
	}
}

func TestEveryMissIsExplained(t *testing.T) {
	f := decoded[*Fields](`{"named": [{"name": "amount", "max": 900}, {"name": "iban"}, {"name": "to", "each": {"email": ["@example.com"]}}]}`)
	env := &Env{Budget: work.Standard("it"), Explain: true}
	f.Check(decoded[map[string]any](`{"amount": 901, "to": ["a@example.com", "a@other.test"], "fee": 1}`), nil, env)
	want := `amount is 901, but must be at most 900
iban is missing
to.1 is "a@other.test", but must be one address at @example.com
fee is not among the arguments that the permit names`
	if got := strings.Join(env.Notes, "\n"); got != want {
		t.Error(got)
	}
}

func TestPrepareMakesPathsAbsoluteAndRefusesLookalikes(t *testing.T) {
	f := decoded[*Fields](`{"named": [{"name": "path", "not": {"under": ["/a"]}}, {"name": "more", "each": {"fields": {"named": [{"name": "task", "under": ["/a"]}]}}}], "rest": {}}`)
	for args, want := range map[string]string{
		`{"path":"in/../b//c/","note":"d/../e"}`: `{"note":"d/../e","path":"/tasks/b/c"}`,
		`{"more":[{"task":"../b"}]}`:             `{"more":[{"task":"/b"}]}`,
		`{"path":"a","PATH":"b"}`:                `"PATH" differs from "path" only by case`,
		`{"more":[{"tas\u212a":"b"}]}`:           `differs from "task" only by case`,
	} {
		given := decoded[map[string]any](args)
		got, err := f.Prepare(given, "/tasks", work.Standard("it"))
		if !strings.Contains(fmt.Sprint(value.Text(got), err), want) || !value.Equal(given, decoded[any](args)) {
			t.Errorf("%s gives %s, %v, and is left as %s", args, value.Text(got), err, value.Text(given))
		}
	}
}
