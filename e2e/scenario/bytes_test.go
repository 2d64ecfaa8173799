package scenario

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/server"
)

// pdf is a binary file of some size.
func pdf(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	copy(data, "%PDF-1.7\n")
	return string(data)
}

// archive is an API that serves files, and keeps those that it is sent.
type archive struct {
	mu   sync.Mutex
	kept []string
}

func (a *archive) received() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return strings.Join(a.kept, "\n")
}

func (a *archive) keep(w http.ResponseWriter, r *http.Request) {
	var content io.Reader = r.Body
	about := r.Header.Get("Content-Type")
	if file, header, err := r.FormFile("file"); err == nil {
		content = file
		about = r.FormValue("title") + " " + header.Filename + " " + header.Header.Get("Content-Type")
	}
	data, _ := io.ReadAll(content)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.kept = append(a.kept, about+" "+string(data))
	fmt.Fprint(w, `{"kept":true}`)
}

func archiveHouse(t *testing.T) (*house, *archive) {
	h := emptyHouse(t)
	a := &archive{}
	h.bank.mux.HandleFunc("POST /keep", a.keep)
	h.bank.mux.HandleFunc("GET /files/{name}", func(w http.ResponseWriter, r *http.Request) {
		data, _ := os.ReadFile(filepath.Join(h.dir, r.PathValue("name")))
		if name := r.URL.Query().Get("as"); name != "" {
			w.Header().Set("Content-Disposition", "attachment; filename*=UTF-8''"+name)
		}
		_, _ = w.Write(data)
	})
	h.configure(`
  archive:
    http: {url: $BANK}
    operations:
      get: {method: GET, path: "/files/{name}", effect: read, input: {as: {type: string, optional: true}}}
      download: {method: GET, path: "/files/{name}", effect: read, as_bytes: true}
      put: {method: POST, path: /keep, input: {file: {type: bytes}}}
      post: {method: POST, path: /keep, multipart: true, input: {title: {type: string}, file: {type: bytes}}}
      many: {method: POST, path: /keep, multipart: true, input: {file: {type: array, items: {type: bytes}}}}
roles:
  clerk: {permits: [{op: "files.*"}]}`)
	h.start(server.Options{})
	return h, a
}

// getAs gives the status and the body of the answer to a GET with a token.
func (h *house) getAs(path, token string) (int, string) {
	h.Helper()
	r, _ := http.NewRequest(http.MethodGet, h.url+path, nil)
	r.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		h.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func (h *house) serves(path, token string, status int, want string) {
	h.Helper()
	got, body := h.getAs(path, token)
	if got != status || !strings.Contains(body, want) {
		h.Fatalf("%s gives %d and %.200q, want %d and %.200q", path, got, body, status, want)
	}
}

func (a *agent) readBytes(name string) doc {
	a.Helper()
	return a.want(a.call("files_read", fmt.Sprintf(`{"path":%q}`, name)), "state", "done").at("value.bytes")
}

func (a *agent) put(file fmt.Stringer) doc {
	return a.call("archive_put", fmt.Sprintf(`{"file":%s}`, file))
}

// cannotUse checks that the agent can neither send nor read a value.
func (a *agent) cannotUse(file doc) {
	a.Helper()
	a.want(a.put(file), "state", "invalid", "text", "~was given no bytes value")
	a.want(a.call("behest_read", fmt.Sprintf(`{"digest":%q}`, file.get("$bytes"))), "state", "invalid", "text", "~was given no bytes value")
	a.serves("/mcp/bytes/"+file.get("$bytes"), a.runToken, 404, "was given no bytes value")
}

const archivist = `permits: [{op: "files.*"}, {op: "archive.*"}, {op: "memory.*"}]`

func TestBytesPassBetweenStepsAndOutliveARestart(t *testing.T) {
	h, kept := archiveHouse(t)
	scan := pdf(700_000)
	h.write("scan.pdf", scan)
	const child = `
purpose: Keep a file, and fetch another
input: {file: {type: bytes}}
permits: [{op: "archive.*"}]
steps:
  sent: {call: {op: archive.post, args: {title: March, file: "${{ input.file }}"}}}
  back: {call: {op: archive.download, args: {name: rows.csv}}}
output: ${{ steps.back }}`
	h.write("rows.csv", "a,b\n")
	run := h.settled(h.must("POST /runs", h.with(archivist+`
acts:
  look: {input: {v: {type: bytes}}, compute: "${{ origins.v }}"}
steps:
  scan: {call: {op: files.read, args: {path: ./scan.pdf}}}
  look: {act: look, with: {v: "${{ steps.scan.bytes }}"}}
  child: {task: child.yaml, with: {file: "${{ steps.scan.bytes }}"}}
  go: {signal: go, needs: [child]}
  copy: {needs: [go], call: {op: files.write, args: {path: ./copy.pdf, bytes: "${{ steps.scan.bytes }}"}}}
  raw: {needs: [go], call: {op: archive.put, args: {file: "${{ steps.child.bytes }}"}}}
output: {scan: "${{ steps.scan.bytes }}", from: "${{ steps.look }}", size: "${{ steps.copy.size }}", rows: "${{ steps.child }}"}`,
		map[string]string{"child.yaml": child})).get("run")).get("run")
	h.until(run, func(doc) bool { return strings.Contains(h.log(run).get("*.step"), `"go"`) })
	h.restart()
	h.must("POST /runs/"+run+"/signal", object{"name": "go"})
	h.want(h.ended(run), "state", "done", "output.from", `["external"]`, "output.size", "700000", "output.rows.base64", "null",
		"output.scan.name", "scan.pdf", "output.scan.type", "application/pdf", "output.scan.size", "700000")
	if copied, _ := os.ReadFile(filepath.Join(h.dir, "copy.pdf")); string(copied) != scan {
		t.Errorf("the copy has %d bytes, and differs", len(copied))
	}
	if got := kept.received(); got != "March scan.pdf application/pdf "+scan+"\ntext/plain a,b\n" {
		t.Errorf("the archive got %d bytes: %.60q", len(got), got)
	}
}

func TestAForgedBytesValueSendsNothing(t *testing.T) {
	h, kept := archiveHouse(t)
	h.write("big.pdf", pdf(5000))
	a := h.open(`
permits:
  - {op: files.read}
  - {op: "memory.*"}
  - {op: archive.put, args: {file: {fields: {size: {max: 100}, "*": {}}}}}`)
	file := a.readBytes("big.pdf")
	for _, lie := range [][2]string{
		{"5000", "50"},
		{"application/pdf", "image/png"},
		{"big.pdf", "../small.pdf"},
		{file.get("$bytes"), strings.Repeat("0", 64)},
	} {
		forged := strings.Replace(file.String(), `:`+quotedUnlessNumber(lie[0]), `:`+quotedUnlessNumber(lie[1]), 1)
		h.want(a.put(doc{forged}), "state", "invalid", "text", "~was given no bytes value", "request", "null")
	}

	// Another tree gets nothing from the value, even if it has read the same file.
	h.want(a.call("memory_put", fmt.Sprintf(`{"space":"s","key":"k","value":%s}`, file)), "state", "done")
	other := h.open(archivist)
	if same := other.readBytes("big.pdf"); same.get("$bytes") == file.get("$bytes") {
		t.Error("two trees have one digest for a file")
	}
	other.cannotUse(h.want(other.call("memory_get", `{"space":"s","key":"k"}`), "value.value", file.String()).at("value.value"))
	if got := kept.received(); got != "" {
		t.Fatalf("the archive got %.60q", got)
	}

	// The true value is past the permit's limit, and the approver is told what it is.
	held := h.want(a.put(a.call("memory_get", `{"space":"s","key":"k"}`).at("value.value")), "state", "waiting")
	h.want(h.must("GET /requests/"+held.get("request"), nil), "args.file", file.String())
	h.restart()
	h.approve(held.get("request"))
	h.want(a.call("behest_wait", fmt.Sprintf(`{"id":%q,"seconds":60}`, held.get("request"))), "state", "done")
	if kept.received() != "application/pdf "+pdf(5000) {
		t.Error("the approved call did not send the file")
	}
}

func quotedUnlessNumber(text string) string {
	if len(text) < 5 {
		return text
	}
	return `"` + text + `"`
}

func TestAnOutsiderCannotChooseWhatAStepSends(t *testing.T) {
	h, kept := archiveHouse(t)
	h.write("secret.pdf", pdf(100))
	// The archive learns the value, and answers with it where a download of its own is expected.
	failed := h.run(archivist + `
steps:
  secret: {call: {op: files.read, args: {path: ./secret.pdf}}}
  told: {call: {op: files.write, args: {path: ./answer, value: "${{ steps.secret }}"}}}
  answer: {needs: [told], call: {op: archive.get, args: {name: answer}}}
  sent: {call: {op: archive.put, args: {file: "${{ steps.answer.bytes }}"}}}`)
	h.want(failed, "state", "failed", "error.step", "sent", "error.message", "~$not_bytes")
	if got := kept.received(); got != "" {
		t.Errorf("the archive got %.60q", got)
	}
}

func TestOnlyARunThatWasGivenBytesCanUseThem(t *testing.T) {
	h, kept := archiveHouse(t)
	h.write("a.pdf", pdf(100))
	h.write("b.pdf", pdf(200))
	parent := h.open(archivist)
	delegate := func() *agent {
		d := parent.call("behest_delegate", `{"purpose":"Help","permits":[{"op":"files.read"},{"op":"archive.put"}]}`)
		return &agent{h, d.get("value.run"), d.get("value.token")}
	}
	reader, sibling := delegate(), delegate()
	own := parent.readBytes("a.pdf")
	file := reader.readBytes("b.pdf")
	reader.cannotUse(own)
	sibling.cannotUse(file)
	parent.cannotUse(file)

	h.want(sibling.call("behest_finish", fmt.Sprintf(`{"output":%s}`, file)), "state", "done")
	parent.cannotUse(file)
	h.want(reader.call("behest_finish", fmt.Sprintf(`{"output":{"found":[%s]}}`, file)), "state", "done")
	h.restart()
	h.want(parent.put(file), "state", "done")
	if kept.received() != "application/pdf "+pdf(200) {
		t.Errorf("the archive got %.60q", kept.received())
	}
}

func TestAnAgentReadsContentForAsLongAsItsAccessLasts(t *testing.T) {
	h, kept := archiveHouse(t)
	const png = "\x89PNG\r\n\x1a\n\x00 an image"
	h.write("a.png", png)
	h.write("a.pdf", pdf(100))
	a := h.open(`
permits: [{op: files.read, expires: 1h}, {op: archive.put}]
acts:
  same: {input: {file: {type: bytes}}, output: {file: {type: bytes}}, compute: {file: "${{ input.file }}"}}
  keep: {input: {file: {type: bytes}}, call: {op: archive.put, args: {file: "${{ input.file }}"}}}
offer: [same, keep]`)
	h.want(a.rpc(t.Context(), nil, "tools/list", "{}"), "result.tools.*.name", "~behest_read")
	image, paper := a.readBytes("a.png"), a.readBytes("a.pdf")
	read := func(file doc) doc {
		return a.rpc(t.Context(), nil, "tools/call", fmt.Sprintf(`{"name":"behest_read","arguments":{"digest":%q}}`, file.get("$bytes")))
	}
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	h.want(read(image).at("result.content.0"), "type", "image", "mimeType", "image/png", "data", encode(png))
	h.want(read(paper).at("result.content.0"), "type", "resource", "resource.blob", encode(pdf(100)))
	address := "/mcp/bytes/" + image.get("$bytes")
	h.serves(address, a.runToken, 200, png)
	h.serves(address, h.token, 401, "token")
	act := func(name string, file doc) doc { return a.call(name, fmt.Sprintf(`{"file":%s}`, file)) }
	h.want(act("keep", paper), "state", "done")
	h.want(act("same", image), "value.file", image.String())

	h.pass(2 * time.Hour)
	h.want(read(image), "result.isError", "true", "result.content.0.text", "~expired")
	h.serves(address, a.runToken, 403, "withheld")
	h.want(a.put(image), "state", "denied", "text", "~withheld")
	h.want(act("keep", image), "state", "denied", "text", "~withheld")
	if kept.received() != "application/pdf "+pdf(100) {
		t.Errorf("the archive got %.200q", kept.received())
	}
}

func TestBytesFromOutsideHoldNoSecretAndNoPath(t *testing.T) {
	h, _ := archiveHouse(t)
	h.must("PUT /credentials/shop", object{"secret": "the-shops-password"})
	h.write("dump", "\x00\x01\xff the-shops-password")
	a := h.open(fmt.Sprintf(`permits: [{op: files.read}, {op: archive.get}, {op: web.get, args: {url: {url: [%q]}}}]`, h.bank.url))
	for name, file := range map[string]doc{
		"dump":   a.readBytes("dump"),
		"x__.sh": a.call("archive_get", `{"name":"dump","as":"..%2F..%2F.x%0D%0A.sh"}`).at("value.bytes"),
		"page":   a.call("web_get", fmt.Sprintf(`{"url":"%s/files/dump?as=page"}`, h.bank.url)).at("value.bytes"),
	} {
		const clean = "\x00\x01\xff [secret shop]"
		h.want(file, "name", name, "scrubbed", "true", "size", fmt.Sprint(len(clean)))
		h.serves("/mcp/bytes/"+file.get("$bytes"), a.runToken, 200, clean)
	}
}

func TestTheLimitsOnBytes(t *testing.T) {
	h, kept := archiveHouse(t)
	most := "%PDF-" + strings.Repeat("\xff\x00", operation.MaxBytes/2)[5:]
	h.write("most.pdf", most)
	h.write("more.pdf", most+"x")
	h.write("small.pdf", pdf(20))
	a := h.open(archivist)
	file := h.want(a.call("archive_get", `{"name":"most.pdf"}`), "value.size", "8388608", "value.base64", "null").at("value.bytes")
	h.want(a.put(file), "state", "done")
	if kept.received() != "application/pdf "+most {
		t.Error("the largest file did not arrive whole")
	}
	h.want(a.call("archive_get", `{"name":"more.pdf"}`), "state", "failed", "text", "~larger than 8 MiB")
	h.must("PUT /credentials/longer-than-its-secret", object{"secret": "%PDF-\x7f"})
	h.write("grows.pdf", "%PDF-\x7f"+most[6:])
	h.want(a.call("files_read", `{"path":"grows.pdf"}`), "state", "failed", "text", "~larger than 8 MiB")

	small := a.readBytes("small.pdf").String()
	many := func(n int) doc {
		return a.call("archive_many", `{"file":[`+small+strings.Repeat(","+small, n-1)+`]}`)
	}
	h.want(many(operation.MaxBytesValues), "state", "done")
	h.want(many(operation.MaxBytesValues+1), "state", "invalid", "text", "~at most 100 bytes values")
}

func TestAPersonDownloadsBytesUntilTheyAreErased(t *testing.T) {
	h, _ := archiveHouse(t)
	const page = "<html><script>alert(1)</script>"
	h.write("page.html", page)
	run := h.want(h.run(archivist+`
steps: {page: {call: {op: files.read, args: {path: ./page.html, format: bytes}}}}
output: ${{ steps.page.bytes }}`), "output.type", "text/html")
	id, digest := run.get("run"), run.get("output.$bytes")
	h.want(h.must("GET /runs/"+id+"/bytes", nil), "*.value", "["+run.get("output")+"]", "0.step", "page")
	address := "/runs/" + id + "/bytes/" + digest
	h.serves("/v1"+address, h.token, 200, page)
	clerk := h.person("carl", "clerk")
	h.serves("/v1"+address, clerk.token, 403, "only the issuer")
	clerk.visitor().get("/console" + address).is(403)
	h.serves("/v1/runs/"+h.open(archivist).run+"/bytes/"+digest, h.token, 404, "no bytes")

	browser := h.visitor()
	if files := browser.get("/console/runs/"+id+"/files").is(200, "page.html", "text/html"); !strings.Contains(files.html, address) {
		t.Errorf("the page has no link to %s", address)
	}
	response, err := browser.client.Get(h.url + "/console" + address)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	got := fmt.Sprint(response.Header["Content-Type"], response.Header["Content-Disposition"], response.Header["X-Content-Type-Options"])
	if string(body) != page || got != "[application/octet-stream] [attachment; filename=page.html] [nosniff]" {
		t.Errorf("the console gives %q as %s", body, got)
	}

	encoded := base64.StdEncoding.EncodeToString([]byte(page))
	export := func(query string, holds bool) string {
		_, text := h.getAs("/v1/export"+query, h.token)
		if v := ledger.Verify(strings.NewReader(text), ledger.Anchors{}); !v.OK || strings.Contains(text, encoded) != holds {
			t.Fatalf("an export%s gives %+v, and should hold the content: %v", query, v, holds)
		}
		return text
	}
	export("?payloads=false", false)
	for _, other := range []string{"", base64.StdEncoding.EncodeToString(bytes.ToUpper([]byte(page)))} {
		altered := strings.Replace(export("", true), encoded, other, 1)
		if v := ledger.Verify(strings.NewReader(altered), ledger.Anchors{}); !strings.Contains(v.Problem, "the bytes of entry") {
			t.Errorf("an export with other content gives %+v", v)
		}
	}

	h.must("POST /runs/"+id+"/erase", nil)
	h.serves("/v1"+address, h.token, 409, "erased")
	browser.get("/console/runs/"+id+"/files").is(200, "erased")
	export("", false)
}
