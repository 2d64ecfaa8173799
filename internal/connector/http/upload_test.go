package http

import (
	"io"
	"mime"
	"strings"
	"testing"

	"behest/internal/connector/connectortest"
	"behest/internal/kernel/value"
)

const uploads = `
openapi: 3.1.0
paths:
  /image:
    put: {operationId: image, requestBody: {required: true, content: {image/*: {}}}}
  /blob:
    put: {operationId: blob, requestBody: {content: {application/octet-stream: {schema: {type: string, format: binary}}}}}
  /xml:
    put: {operationId: xml, requestBody: {content: {application/xml: {schema: {type: object}}}}}
  /form:
    post:
      operationId: form
      requestBody:
        content:
          multipart/form-data:
            schema:
              type: object
              additionalProperties: true
              properties:
                meta: {type: object}
                file: {$ref: "#/components/schemas/File"}
                more: {type: array, items: {type: string, contentMediaType: image/png}}
components:
  schemas:
    File: {type: string, format: binary}
`

func TestAnUploadSendsTheContent(t *testing.T) {
	u := serve(t, nil)
	input := object{"properties": object{"file": value.BytesSchema(), "title": object{"type": "string"}}}
	c := open(t, Options{URL: u.URL, OpenAPI: []byte(uploads), Routes: map[string]Route{
		"raw":   {Method: "PUT", Path: "/raw", Input: input, Query: []string{"title"}},
		"parts": {Method: "POST", Path: "/parts", Input: input, Multipart: true},
	}})
	png := value.Bytes{Digest: strings.Repeat("a", 64), Size: 3, Type: "image/png", Name: "a b.png"}
	pdf := value.Bytes{Digest: strings.Repeat("b", 64), Size: 3, Type: "application/pdf", Name: "b.pdf"}
	const field = `--B|Content-Disposition: form-data; name=`
	for _, test := range []sent{
		{"raw", `{"file":PNG,"title":"t"}`, "image/png PUT /raw?title=t aaa"},
		{"image", `{"body":PNG}`, "image/png PUT /image aaa"},
		{"image", `{"body":PDF}`, "!takes image/*"},
		{"blob", `{"body":PDF}`, "application/octet-stream PUT /blob bbb"},
		{"blob", `{"body":"text"}`, "!want object"},
		{"parts", `{"file":PDF,"title":"t"}`, mediaMultipart + " POST /parts " + field + `"title"||t|` +
			field + `"file"; filename="b.pdf"|Content-Type: application/pdf||bbb|--B--`},
		{"form", `{"meta":{"a":1},"more":[PNG,PDF]}`, mediaMultipart + " POST /form " + field + `"meta"||{"a":1}|` +
			field + `"more"; filename="a b.png"|Content-Type: image/png||aaa|` +
			field + `"more"; filename="b.pdf"|Content-Type: application/pdf||bbb|--B--`},
		{"form", `{"file":PDF,"File[0]":"x"}`, "!could be read as"},
		{"form", `{"x\"; name=\"file":"x"}`, "!cannot be sent"},
	} {
		before := len(u.seen())
		call := connectortest.Call(t, test.op, strings.NewReplacer("PNG", value.Text(png), "PDF", value.Text(pdf)).Replace(test.args))
		call.Content = func(w io.Writer, digest string) error {
			_, err := io.WriteString(w, digest[:3])
			return err
		}
		_, err := c.Do(t.Context(), call)
		got := strings.Join(u.seen()[before:], "\n")
		if reason, refused := strings.CutPrefix(test.want, "!"); refused {
			if got != "" || !notDone(err) || !strings.Contains(err.Error(), reason) {
				t.Errorf("%s %s: sent %q with error %v", test.op, test.args, got, err)
			}
			continue
		}
		if err != nil {
			t.Fatalf("%s %s: %v", test.op, test.args, err)
		}
		media, params, _ := mime.ParseMediaType(u.header("Content-Type"))
		got = strings.NewReplacer("\r\n", "|", "--"+params["boundary"], "--B").Replace(media + " " + got)
		if got != test.want {
			t.Errorf("%s %s:\n got %s\nwant %s", test.op, test.args, got, test.want)
		}
	}
	if why := c.listing.SetAside["xml"]; !strings.Contains(why, "application/xml") {
		t.Errorf("a body of XML fields is set aside with %q", why)
	}
}

func TestARouteNeedsAPlaceForItsBytes(t *testing.T) {
	input := object{"properties": object{"file": value.BytesSchema(), "title": object{}}}
	for want, route := range map[string]Route{
		"multipart: true":    {Method: "POST", Path: "/", Input: input},
		"only in a body":     {Method: "GET", Path: "/", Input: input},
		"both form and mult": {Method: "POST", Path: "/", Input: input, Form: true, Multipart: true},
	} {
		_, err := New(Options{URL: "http://localhost", Routes: map[string]Route{"up": route}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
