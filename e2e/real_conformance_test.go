//go:build unix && real

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"behest/internal/server/home"
)

func TestRealConformanceThroughBehest(t *testing.T) {
	t.Parallel()
	upstream := filepath.Join(t.TempDir(), "everything-server")
	builder := &desk{T: t}
	builder.output("go", "build", "-o", upstream, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		t.Run(revision, func(t *testing.T) {
			d := newDesk(t)
			// The suite calls the upstream's own names, which all begin with test_.
			d.must(d.home.Write(home.Config, anyPort+fmt.Sprintf("\nconnectors: {test: {mcp: {url: %q}}}", d.everything(upstream, revision))))
			d.write("suite.yaml", `{purpose: Conform, hold: 0s, budget: {requests: 100}, permits: [{op: "test.*"}]}`)
			opened := d.behest("open", "suite.yaml")
			d.agreeWithDocs(revision, d.conformance(revision, d.withToken(opened.Get("url").Str, opened.Get("token").Str)))
		})
	}
	t.Run("stdio on both sides", func(t *testing.T) { newDesk(t).overStdio(upstream) })
}

// overStdio covers what the suite cannot: `behest mcp`, an upstream that is a child, and the person who answers.
func (d *desk) overStdio(upstream string) {
	d.must(d.home.Write(home.Config, anyPort+fmt.Sprintf("\nconnectors: {ref: {mcp: {command: %q}}}", upstream)))
	d.write("ref.yaml", `{purpose: Ask, hold: 1m, permits: [{op: "ref.*"}]}`)
	if ops := d.output(binary, "ops", "ref"); !strings.Contains(ops, "ref.resources:read") {
		d.Errorf("the operations are:\n%s", ops)
	}
	bridge := &mcp.CommandTransport{Command: d.command(binary, "mcp", d.behest("open", "ref.yaml").Get("run").Str)}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(d.Context(), bridge, nil)
	d.must(err)
	defer session.Close()
	d.want(result(session.ReadResource(d.Context(), &mcp.ReadResourceParams{URI: "test://static-text"})), "contents.0.mimeType", "text/plain")
	greeted := make(chan gjson.Result, 1)
	go func() {
		greeted <- result(session.CallTool(d.Context(), toolCall("ref_test_input_required_result_multi_round", `{}`)))
	}()
	d.behest("answer", d.request(), "--field", "name=Ann")
	d.behest("answer", d.request(), "green")
	d.want(<-greeted, "content.0.text", "Multi-round complete: Ann likes green")

	go func() {
		greeted <- result(session.CallTool(d.Context(), toolCall("ref_test_elicitation", `{"message":"Who?"}`)))
	}()
	d.request()
	d.crash()
	<-greeted
	d.until("the question gives way to a doubt", func() bool { return d.behest("requests").Get("#.kind").Raw == `["in_doubt"]` })
}

// everything starts the SDK's reference server on loopback, with sessions if the revision has them.
func (d *desk) everything(program, revision string) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	d.must(err)
	address := free.Addr().String()
	d.must(free.Close())
	server := d.command(program, "-http", address, fmt.Sprint("-stateless=", revision >= "2026-07-28"))
	d.must(server.Start())
	d.Cleanup(func() { _ = server.Wait() })
	d.until("the upstream listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address
}

// withToken is a relay that adds the run's token, which the suite has no way to send.
// A request for another host stands for a browser, and goes on to Behest without it.
func (d *desk) withToken(endpoint, token string) string {
	target, err := url.Parse(endpoint)
	d.must(err)
	relay := httptest.NewUnstartedServer(nil)
	relay.Config.Handler = &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		// net/http closes a request's body once its answer begins, which can cut off a stream that is being relayed.
		body, _ := io.ReadAll(r.In.Body)
		r.Out.Body = io.NopCloser(bytes.NewReader(body))
		if r.Out.URL = target; r.In.Host == relay.Listener.Addr().String() {
			r.Out.Header.Set("Authorization", "Bearer "+token)
		}
	}, ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }}
	relay.Start()
	d.Cleanup(func() { relay.CloseClientConnections(); relay.Close() })
	return relay.URL + target.Path
}

var resultsFolder = regexp.MustCompile(`^server-(.+)-\d{4}-\d\d-\d\dT`)

// conformance runs the suite, and gives each scenario's checks that failed or warned.
func (d *desk) conformance(revision, endpoint string) map[string][]gjson.Result {
	suite := d.part(".tools/conformance/node_modules/@modelcontextprotocol/conformance/dist/index.js")
	// It exits with 1 for the scenarios that Behest refuses, so its files are what counts.
	out, _ := d.command(d.part(".tools/node22/bin/node"), suite, "server", "--url", endpoint, "--requirements", revision, "--output-dir", "results").CombinedOutput()
	folders, err := os.ReadDir(d.path("results"))
	if err != nil {
		d.Fatalf("the suite did not run: %v\n%s", err, out)
	}
	missed := map[string][]gjson.Result{}
	for _, folder := range folders {
		checks := gjson.Parse(d.read(filepath.Join("results", folder.Name(), "checks.json"))).Array()
		if len(checks) == 0 {
			d.Fatalf("%s has no checks:\n%s", folder.Name(), out)
		}
		missed[resultsFolder.FindStringSubmatch(folder.Name())[1]] = slices.DeleteFunc(checks, func(check gjson.Result) bool {
			return check.Get("status").Str != "FAILURE" && check.Get("status").Str != "WARNING"
		})
	}
	return missed
}

var quoted = regexp.MustCompile("`([^`]+)`")

// agreeWithDocs wants what was missed to be just what the tables in docs/mcp.md say.
// They name a whole scenario, or SCENARIO:CHECK where its other checks pass.
func (d *desk) agreeWithDocs(revision string, missed map[string][]gjson.Result) {
	page, err := os.ReadFile(d.part("docs/mcp.md"))
	d.must(err)
	seen := map[string]bool{}
	for line := range strings.Lines(string(page)) {
		if cells := strings.Split(line, "|"); len(cells) == 5 && strings.Contains(cells[1], revision) {
			for _, name := range quoted.FindAllStringSubmatch(cells[2], -1) {
				seen[name[1]] = false
			}
		}
	}
	passed := 0
	for scenario, checks := range missed {
		if len(checks) == 0 {
			passed++
		}
		for _, check := range checks {
			name := scenario
			if _, whole := seen[name]; !whole {
				name += ":" + check.Get("id").Str
			}
			if _, listed := seen[name]; !listed {
				d.Errorf("%s is missed, and docs/mcp.md does not say why: %.300s", name, check.Get("errorMessage").Str)
			}
			seen[name] = true
		}
	}
	for name, wasMissed := range seen {
		if !wasMissed {
			d.Errorf("docs/mcp.md lists %s, which passed or did not run", name)
		}
	}
	if score := fmt.Sprintf("| %s | %d | %d |", revision, len(missed), passed); !strings.Contains(string(page), score) {
		d.Errorf("docs/mcp.md lacks the row %s", score)
	}
}
