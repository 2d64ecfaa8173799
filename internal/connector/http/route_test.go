package http

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestRoutes(t *testing.T) {
	u := serve(t, nil)
	input := object{"properties": object{"amount": object{"maximum": 900}, "dry": object{}, "tags": object{}}}
	wide := object{"properties": input["properties"], "additionalProperties": true}
	checkSent(t, u, open(t, Options{URL: u.URL + "/v1/?key=k", Routes: map[string]Route{
		"get":    {Method: "GET", Path: "/orders/{id}", Input: wide},
		"file":   {Method: "GET", Path: "/a%2Fb/é/{name}.{ext}"},
		"json":   {Method: "PUT", Path: "/orders/{id}", Input: input, Query: []string{"dry"}},
		"form":   {Method: "POST", Path: "/orders", Input: wide, Form: true},
		"cancel": {Method: "POST", Path: "/orders/{id}:cancel"},
		"parts":  {Method: "POST", Path: "/", Input: object{"allOf": []any{input}}},
	}}), []sent{
		{"get", `{"id":9007199254740993,"tags":["a b","c&d=e"],"dry":null}`, "GET /v1/orders/9007199254740993?key=k&tags=a%20b&tags=c%26d%3De"},
		{"get", `{"id":"a?b#c;d:e@f %2e"}`, "GET /v1/orders/a%3Fb%23c%3Bd%3Ae%40f%20%252e?key=k"},
		{"get", `{"id":"credential://x"}`, "!not one segment"},
		{"get", `{"id":""}`, "!not one segment"},
		{"get", `{"id":"."}`, "!not one segment"},
		{"get", `{"id":".."}`, "!not one segment"},
		{"get", `{"id":"a\\b"}`, "!not one segment"},
		{"get", `{"id":"a\r\nb"}`, "!not one segment"},
		{"get", `{"id":["a"]}`, "!id"},
		{"get", `{}`, "!missing property 'id'"},
		{"get", `{"id":1,"KEY[]":"mine"}`, "!the connector's url sets"},
		{"file", `{"name":"a;","ext":"txt"}`, "GET /v1/a%2Fb/%C3%A9/a%3B.txt?key=k"},
		{"json", `{"id":"a","amount":0.10,"dry":true}`, `PUT /v1/orders/a?key=k&dry=true {"amount":0.10}`},
		{"json", `{"id":"a","amount":901}`, "!maximum"},
		{"json", `{"id":"a","other":1}`, "!'other' not allowed"},
		{"form", `{"amount":1000e-1,"tags":[{"a":"x y"}],"more":1}`, "POST /v1/orders?key=k amount=100.0&more=1&tags%5B0%5D%5Ba%5D=x+y"},
		{"form", `{"amount":1,"amount[]":9999}`, "!could be read as"},
		{"form", `{"more":1,"More":2}`, "!could be read as"},
		{"form", `{"tags":{"a][b":1}}`, "!cannot be sent"},
		{"cancel", `{"id":7}`, "POST /v1/orders/7:cancel?key=k"},
		{"parts", `{"amount":7}`, `POST /v1/?key=k {"amount":7}`},
		{"parts", `{"other":7}`, "!other"},
		{"absent", `{}`, "!no operation"},
	})
	if len(input) != 1 || len(input["properties"].(object)) != 3 {
		t.Errorf("the caller's schema was changed to %v", input)
	}
}

func TestCredentialsAreResolvedAtEachCallAndNeverQuoted(t *testing.T) {
	u := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			http.Error(w, r.RequestURI, http.StatusInternalServerError)
		}
	})
	var secret string
	c := open(t, Options{
		URL: strings.Replace(u.URL, "//", "//user:pass@", 1) + "/credential://bank", Headers: map[string]string{"x-key": "Key credential://bank"}, Routes: bank,
		Resolve: func(_ context.Context, setting string) (string, error) {
			if secret == "" {
				return "", errors.New("the credential is not set")
			}
			return strings.ReplaceAll(setting, "credential://bank", secret), nil
		},
	})
	checkSent(t, u, c, []sent{{"pay", "{}", "!is not set"}})
	for _, secret = range []string{"s3cret-1", "s3cret-2"} {
		checkSent(t, u, c, []sent{{"pay", "{}", "POST /" + secret + "/pay {}"}})
		if u.header("X-Key") != "Key "+secret || u.header("Authorization") != "Basic dXNlcjpwYXNz" || u.header("Content-Type") != mediaJSON {
			t.Errorf("the headers are %v", u.last.Header)
		}
	}
	for _, secret = range []string{"s3cret", "s3cret%", "s3cret\n"} {
		if _, err := do(t, c, "close", "{}"); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("with %q: %v", secret, err)
		}
	}
	checkSent(t, u, open(t, Options{URL: u.URL, Headers: map[string]string{"X-Key": "a\nb"}, Routes: bank}), []sent{{"pay", "{}", "!line break"}})
}

func TestNewSaysWhatIsWrong(t *testing.T) {
	const base = "https://bank.example"
	for want, o := range map[string]Options{
		"not an http":    {URL: "bank.example", Routes: bank},
		"no operations":  {URL: base},
		"given twice":    {URL: base, Headers: map[string]string{"a": "", "A": ""}},
		"set by Behest":  {URL: base, Headers: map[string]string{"content-length": "1"}},
		"name is not":    {URL: base, Headers: map[string]string{"a: b": ""}},
		"use letters":    {URL: base, Routes: map[string]Route{"a*": bank["pay"]}},
		"Swagger 2":      {URL: base, OpenAPI: []byte("swagger: 2.0")},
		"field is null":  {URL: base, OpenAPI: []byte{}},
		`is "4.0.0"`:     {URL: base, OpenAPI: []byte(`{"openapi":"4.0.0"}`)},
		"line 2":         {URL: base, OpenAPI: []byte("a: 1\na: 2")},
		"aliases expand": {URL: base, OpenAPI: []byte("a: &a [*a, *a]")},
	} {
		if _, err := New(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for want, r := range map[string]Route{
		"not a method":         {Method: "CONNECT", Path: "/"},
		"start with /":         {Method: "GET", Path: "@other.example/"},
		"holds ? or #":         {Method: "GET", Path: "/a?b={b}"},
		"stray brace":          {Method: "GET", Path: "/{a"},
		"holds //":             {Method: "GET", Path: "//other.example"},
		".. segment":           {Method: "GET", Path: "/a/%2e%2e/b"},
		"stray %":              {Method: "GET", Path: "/%2{a}"},
		"sends no body":        {Method: "GET", Path: "/", Form: true},
		`query names "a"`:      {Method: "POST", Path: "/", Query: []string{"a"}},
		"schema of an object":  {Method: "POST", Path: "/", Input: object{"type": "string"}},
		"Behest fetches no sc": {Method: "POST", Path: "/", Input: object{"$ref": "https://bank.example/s"}},
	} {
		_, err := New(Options{URL: base, Routes: map[string]Route{"pay": r}})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), `operation "pay": `) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzPath(f *testing.F) {
	f.Add("/orders/{a}/lines/{b}", "1", "..")
	f.Add("/files/{+a}/{b}", "x/%252e./y", "..;")
	f.Add("/.{a}{b}", "%2e", "?x#y")
	f.Add("/é%2F/{a}.{b}/", "a b", "@")
	f.Fuzz(func(t *testing.T, source, a, b string) {
		route, err := parseTemplate(source)
		if err != nil {
			return
		}
		path, err := route.fill(object{"a": a, "b": b})
		if err != nil {
			return
		}
		c := &Connector{url: "https://bank.example/v1", resolve: func(_ context.Context, s string) (string, error) { return s, nil }}
		target, _ := c.target(t.Context(), message{path: path})
		got, err := url.Parse(target.String())
		shape, _ := url.PathUnescape(placeholder.ReplaceAllString(source, "x"))
		slashes := 1 + strings.Count(shape, "/")
		for _, name := range route.names {
			if route.slashes[name] {
				slashes += strings.Count(map[string]string{"a": a, "b": b}[name], "/")
			}
		}
		if err != nil || got.Host != "bank.example" || got.RequestURI() != "/v1"+path || got.RawQuery+got.Fragment != "" ||
			!isCanonical(path) || strings.Count(got.Path, "/") != slashes {
			t.Fatalf("%q with %q and %q gives %s: %v", source, a, b, target, err)
		}
	})
}
