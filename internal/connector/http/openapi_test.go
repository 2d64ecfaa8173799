package http

import (
	_ "embed"
	"strings"
	"testing"

	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
)

//go:embed testdata/shop.yaml
var shop string

func TestArgumentsGoWhereTheDocumentSays(t *testing.T) {
	u := serve(t, nil)
	c := open(t, Options{URL: u.URL, OpenAPI: []byte(shop)})
	checkSent(t, u, c, []sent{
		{"orders_list", `{"ids":[1,2],"tags":["a","b"],"state":["no","2026-01-01",16]}`, "GET /orders?ids=1%2C2&state=no&state=2026-01-01&state=16&tags=a%7Cb"},
		{"orders_list", `{"range":{"gt":1},"paging":{"page":2},"filter":{"a":1}}`, "GET /orders?filter=%7B%22a%22%3A1%7D&page=2&range%5Bgt%5D=1"},
		{"orders_list", `{"ids":["1,2"]}`, "!two items"},
		{"orders_list", `{"ids":[[1]]}`, "!each item"},
		{"orders_list", `{"paging":{"ids":3}}`, "!could be read as"},
		{"orders_list", `{"paging":{"_method":"DELETE"}}`, "!cannot be sent"},
		{"orders_list", `{"Authorization":"admin"}`, "!not allowed"},
		{"orders_list", `{"session":"a"}`, "!not allowed"},
		{"get_orders_by_id", `{"id":9007199254740993}`, "GET /orders/9007199254740993"},
		{"get_orders_by_id", `{"id":9007199254740994}`, "!maximum"},
		{"create", `{"amount":0.11,"boxes":null,"line":null}`, `POST /orders {"amount":0.11,"boxes":null,"line":null}`},
		{"create", `{"amount":1,"line":{"parts":[{"count":1}]}}`, `POST /orders {"amount":1,"line":{"parts":[{"count":1}]}}`},
		{"create", `{"amount":1,"line":{"parts":[{"parts":[{"count":0}]}]}}`, "!minimum"},
		{"create", `{"amount":1,"boxes":0}`, "!minimum"},
		{"create", `{"amount":0.1}`, "!exclusiveMinimum"},
		{"create", `{"amount":1,"id":"a"}`, "!'id' not allowed"},
		{"create", `{}`, "!missing property 'amount'"},
		{"update", `{"id":"a","amount":1}`, `POST /orders/a {"amount":1}`},
		{"clash", `{"id":"a","body":{"id":1}}`, `PUT /orders/a {"id":1}`},
		{"clash", `{"id":"a"}`, "!missing property 'body'"},
		{"remove", `{"id":"a"}`, "DELETE /orders/a"},
		{"remove", `{"id":"a","why":"b"}`, `DELETE /orders/a {"why":"b"}`},
		{"charge", `{"amount":5,"meta":{"a":[1]},"address":{"b":2},"c":"d"}`, "POST /charges address=%7B%22b%22%3A2%7D&amount=5&c=d&meta%5Ba%5D%5B0%5D=1"},
		{"charge", `{"c":1}`, "!want string"},
		{"either", `{"body":{"a":1}}`, `PUT /charges {"a":1}`},
		{"note", `{"body":"a \"b\""}`, `PATCH /charges a "b"`},
		{"patch", `{"id":"a"}`, "PATCH /orders/a"},
		{"patch", `{"id":"a","body":[]}`, "PATCH /orders/a []"},
	})
	if got := u.header("Content-Type"); got != "application/json-patch+json" {
		t.Errorf("the patch was sent as %s", got)
	}
}

func TestAFaultyOperationIsSetAside(t *testing.T) {
	u := serve(t, nil)
	c := open(t, Options{URL: u.URL, OpenAPI: []byte(strings.ReplaceAll(shop, "REMOTE", u.URL))})
	listing, _ := c.Tools(t.Context())
	want := map[string]string{
		"twin": "GET /faulty and HEAD /faulty", "circular": "back to itself", "upload": "multipart/form-data", "remote": "bundle",
		"dangling": "not in the document", "invalid": "schema is invalid", "climbs": ".. segment",
	}
	for name, reason := range want {
		if !strings.Contains(listing.SetAside[name], reason) || c.endpoints[name] != nil {
			t.Errorf("%s is set aside as %q, want %q", name, listing.SetAside[name], reason)
		}
	}
	if len(listing.SetAside) != len(want) || len(listing.Tools) != 10 || len(u.seen()) > 0 {
		t.Errorf("%d tools, with %v set aside, after %q", len(listing.Tools), listing.SetAside, u.seen())
	}
}

func TestARouteReplacesTheDocumentsOperation(t *testing.T) {
	u := serve(t, nil)
	c := open(t, Options{URL: u.URL, OpenAPI: []byte(shop), Routes: map[string]Route{"create": bank["pay"], "upload": bank["balance"]}})
	checkSent(t, u, c, []sent{{"create", "{}", "POST /pay {}"}, {"upload", "{}", "GET /balance"}})
	if reason, ok := c.listing.SetAside["upload"]; ok {
		t.Errorf("upload is still set aside: %s", reason)
	}
}

func TestEveryWayOfSavingGivesTheSameDefinitions(t *testing.T) {
	const want = `{"annotations":{"readOnlyHint":true},"description":"GET /orders/{id}","inputSchema":{"additionalProperties":false,` +
		`"properties":{"id":{"description":"Its number","maximum":9007199254740993,"type":"integer"}},"required":["id"],"type":"object"},"name":"get_orders_by_id"}`
	doc, _ := readDocument([]byte(shop))
	var first string
	for _, text := range []string{shop, "\uFEFF" + strings.ReplaceAll(shop, "\n", "\r\n"), value.Text(doc), "\uFEFF\t" + value.Text(doc) + "\r\n"} {
		all := value.Text(open(t, Options{URL: "https://shop.example", OpenAPI: []byte(text)}).listing)
		if first == "" {
			first = all
		}
		if all != first || !strings.Contains(all, `"Definition":`+want+`,"Effect":""`) {
			t.Errorf("%.20q gives %s", text, all)
		}
	}
}

const version31 = `{"openapi":"3.1.0","paths":{"/a":{"$ref":"#/components/pathItems/A"}},"components":{
  "pathItems":{"A":{"post":{"requestBody":{"content":{"application/json":{"schema":{"type":["object","null"],"properties":{
    "x":{"$ref":"#/components/schemas/N","maximum":5},"y":{"$ref":"#/components/schemas/N/$defs/N"},"nullable":{"const":null}}}}}}}}},
  "schemas":{"N":{"$id":"https://shop.example/n","type":["integer","null"],"exclusiveMinimum":0,"$defs":{"N":{"type":"string"}}}}}}`

func TestVersion31(t *testing.T) {
	u := serve(t, nil)
	checkSent(t, u, open(t, Options{URL: u.URL, OpenAPI: []byte(version31)}), []sent{
		{"post_a", `{"x":null,"y":"a","nullable":null}`, `POST /a {"nullable":null,"x":null,"y":"a"}`},
		{"post_a", `{"x":0}`, "!exclusiveMinimum"},
		{"post_a", `{"x":6}`, "!maximum"},
		{"post_a", `{"y":1}`, "!want string"},
		{"post_a", `{"nullable":1}`, "!nullable"},
	})
}

func FuzzOpenAPI(f *testing.F) {
	f.Add([]byte(shop), `{"id":"a","amount":1,"paging":{"page":[{}]}}`)
	f.Add([]byte(version31), `{"x":1}`)
	f.Fuzz(func(t *testing.T, data []byte, text string) {
		c, err := New(Options{URL: "https://shop.example", OpenAPI: data})
		if err != nil {
			return
		}
		args, _ := value.Parse([]byte(text))
		for _, tool := range c.listing.Tools {
			definition, _ := value.Parse(tool.Definition)
			if _, err := schema.Foreign(as[object](definition)["inputSchema"]); err != nil || notInName.MatchString(tool.Name) || c.listing.SetAside[tool.Name] != "" {
				t.Fatalf("%s is listed: %v", tool.Definition, err)
			}
			if m, err := c.endpoints[tool.Name].message(as[object](args)); err == nil && !isCanonical(m.path) {
				t.Fatalf("%s goes to %s", tool.Name, m.path)
			}
		}
	})
}
