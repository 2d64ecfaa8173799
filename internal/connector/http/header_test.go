package http

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"behest/internal/connector/connectortest"
)

const notes = `
openapi: 3.0.3
paths:
  /note:
    put:
      operationId: save
      parameters:
        - {name: If-Match, in: header, required: true, schema: {type: string, nullable: true}}
        - {name: X-Tags, in: header, schema: {type: array}}
        - {name: X-Size, in: header, explode: true, schema: {type: object}}
        - {name: text, in: header}
        - {name: Idempotency-Key, in: header, required: true}
        - {name: x_tenant, in: header, required: true}
        - {name: token, in: header, required: true}
        - {name: Authorization, in: header, required: true}
        - {name: Host, in: header, required: true}
        - {name: Content-Length, in: header, required: true}
        - {name: Transfer-Encoding, in: header}
        - {name: X-HTTP-Method-Override, in: header}
        - {name: X-Shop-Pass, in: header}
        - {name: X-Api-Key, in: header}
        - {name: Cookie, in: header}
      requestBody: {content: {application/json: {schema: {properties: {text: {type: string}}}}}}
    get: {operationId: load, parameters: [{name: If-None-Match, in: header}]}
    post: {operationId: keyed, parameters: [{name: X-Shop-Pass, in: header, required: true}]}
    patch: {operationId: steered, parameters: [{name: X-Forwarded-For, in: header, required: true}]}
    delete: {operationId: baked, parameters: [{name: session, in: cookie, required: true}]}
components: {securitySchemes: {pass: {type: apiKey, in: header, name: x-shop-pass}}}
`

func notesOptions(url string) Options {
	return Options{URL: url, OpenAPI: []byte(notes), Headers: map[string]string{"Authorization": "Bearer mine", "X-Tenant": "ours"},
		Settings: map[string]Settings{"save": {KeyHeader: "Idempotency-Key"}}}
}

func TestADocumentsHeadersAreArguments(t *testing.T) {
	u := serve(t, nil)
	c := open(t, notesOptions(u.URL))
	if got := fmt.Sprint(sorted(c.endpoints["save"].input.Properties())); got != "[If-Match X-Size X-Tags text text_header]" {
		t.Errorf("the arguments are %s", got)
	}
	checkSent(t, u, c, []sent{
		{"save", `{"text":"a"}`, "!missing property 'If-Match'"},
		{"save", `{"If-Match":null}`, "!is required"},
		{"save", `{"If-Match":""}`, "!is required"},
		{"save", `{"If-Match":"a\r\nAuthorization: x"}`, "!no line break"},
		{"save", `{"If-Match":" *"}`, "!no space at either end"},
		{"save", `{"If-Match":"1","X-Tags":["a,b"]}`, "!two items"},
		{"load", `{"If-None-Match":""}`, "!cannot be empty"},
		{"save", `{"If-Match":"\"v1\"","X-Tags":["a",2],"X-Size":{"w":1,"h":2},"text":"a","text_header":"b"}`, `PUT /note {"text":"a"}`},
	})
	for name, want := range map[string]string{
		"If-Match": `"v1"`, "X-Tags": "a,2", "X-Size": "h=2,w=1", "Text": "b", "Authorization": "Bearer mine", "X-Tenant": "ours",
	} {
		if got := u.header(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestAnOperationIsNotSentWithoutARequiredHeader(t *testing.T) {
	o := notesOptions("https://notes.example")
	without := open(t, o).listing.SetAside
	for op, header := range map[string]string{"keyed": "X-Shop-Pass", "steered": "X-Forwarded-For", "baked": "Cookie"} {
		if !strings.Contains(without[op], header) || !strings.Contains(without[op], "the connector's headers") {
			t.Errorf("%s is set aside as %q", op, without[op])
		}
		o.Headers[header] = "given"
	}
	if with := open(t, o).listing.SetAside; len(with) > 0 {
		t.Errorf("with those headers, these are still set aside: %v", with)
	}
}

func TestARoutesHeaders(t *testing.T) {
	u := serve(t, nil)
	withHeader := func(name string) Options {
		o := notesOptions(u.URL)
		o.Routes = map[string]Route{"save": {Method: "PUT", Path: "/note", Headers: []string{name},
			Input: object{"properties": object{name: object{}, "text": object{}}, "required": []any{name}}}}
		return o
	}
	checkSent(t, u, open(t, withHeader("If-Match")), []sent{{"save", `{"If-Match":7,"text":"a"}`, `PUT /note {"text":"a"}`}})
	if got := u.header("If-Match"); got != "7" {
		t.Errorf("If-Match is %q", got)
	}
	for _, name := range strings.Fields(`authorization Proxy-Authorization Cookie X_Tenant X-Shop-Pass Private-Token Idempotency-Key Host X-Forwarded-Host
		Content-Length Content-Type Content-Encoding Transfer-Encoding Transfer_Encoding Connection Upgrade TE Expect X-Original-URL X-HTTP-Method a:b`) {
		if _, err := New(withHeader(name)); err == nil || !strings.Contains(err.Error(), "cannot be an argument") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestNotModifiedAnswersAConditionalRead(t *testing.T) {
	c := open(t, notesOptions(replying(t, http.StatusNotModified, "").URL))
	begins(t, "with a condition", verdict(c.Do(t.Context(), connectortest.Read(t, "load", `{"If-None-Match":"1"}`))), `done {"status":304}`)
	begins(t, "without", verdict(c.Do(t.Context(), connectortest.Read(t, "load", `{}`))), failed)
}
