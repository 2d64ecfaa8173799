//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"behest/internal/server/home"
)

// TestScripts runs each script in a copy of the invoices example, with a new home.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			h := home.Home(filepath.Join(env.WorkDir, "home"))
			env.Setenv("BEHEST_HOME", string(h))
			env.Setenv("PATH", filepath.Dir(binary)+string(filepath.ListSeparator)+env.Getenv("PATH"))
			env.Defer(func() {
				// A script may make other homes beside its own.
				databases, _ := filepath.Glob(filepath.Join(env.WorkDir, "*", home.Database))
				for _, database := range databases {
					if err := closeHome(home.Home(filepath.Dir(database)), false); err != nil {
						t.Errorf("%s: %v", database, err)
					}
				}
			})
			return furnish(env.WorkDir, h)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"behest": positive(func(ts *testscript.TestScript, args []string) { exits(ts, append([]string{"0", "behest"}, args...)) }),
			"exits":  positive(exits), "until": positive(until), "json": positive(field), "keep": positive(keep),
			"edit": positive(edit), "crash": positive(crash), "call": positive(call), "windows": positive(windows),
		},
	})
}

func positive(do func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		do(ts, args)
	}
}

// unsafeText finds what could move a terminal's cursor, reorder a line or hide in one.
var unsafeText = regexp.MustCompile(`[\x00-\x09\x0b-\x1f\x7f-\x9f\p{Cf}]`)

// exits CODE PROGRAM ARG... also holds every command to printing only safe text.
func exits(ts *testscript.TestScript, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
	if raw := unsafeText.FindString(ts.ReadFile("stdout") + ts.ReadFile("stderr")); raw != "" {
		ts.Fatalf("%+q was printed raw", raw)
	}
}

// until PATTERN PROGRAM ARG... repeats a command until its output matches.
func until(ts *testscript.TestScript, args []string) {
	if !comesTrue(func() bool {
		return ts.Exec(args[1], args[2:]...) == nil && regexp.MustCompile(args[0]).MatchString(ts.ReadFile("stdout"))
	}) {
		ts.Fatalf("the output never matched")
	}
}

func find(ts *testscript.TestScript, path string) string {
	out := ts.ReadFile("stdout")
	found := gjson.Get(out, path)
	if !json.Valid([]byte(out)) || !found.Exists() {
		ts.Fatalf("standard output is not one JSON value with %s", path)
	}
	return found.String()
}

// json PATH VALUE... checks fields of the last standard output. Paths are gjson's.
func field(ts *testscript.TestScript, args []string) {
	for i := 0; i < len(args); i += 2 {
		if got := find(ts, args[i]); got != args[i+1] {
			ts.Fatalf("%s is %q, want %q", args[i], got, args[i+1])
		}
	}
}

// keep VARIABLE PATH... remembers fields of the last standard output.
func keep(ts *testscript.TestScript, args []string) {
	for i := 0; i < len(args); i += 2 {
		ts.Setenv(args[i], find(ts, args[i+1]))
	}
}

// edit FILE PATTERN REPLACEMENT must change the file.
func edit(ts *testscript.TestScript, args []string) {
	before := ts.ReadFile(args[0])
	after := regexp.MustCompile(args[1]).ReplaceAllString(before, args[2])
	if after == before {
		ts.Fatalf("the edit changes nothing")
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(after), 0o600))
}

// windows FILE... gives each a byte order mark and CRLF.
func windows(ts *testscript.TestScript, files []string) {
	for _, file := range files {
		ts.Check(os.WriteFile(ts.MkAbs(file), []byte("\ufeff"+strings.ReplaceAll(ts.ReadFile(file), "\n", "\r\n")), 0o600))
	}
}

// crash is kill -9 of the server.
func crash(ts *testscript.TestScript, _ []string) {
	h := home.Home(ts.Getenv("BEHEST_HOME"))
	if !h.Taken() {
		ts.Fatalf("there is no server to kill")
	}
	ts.Check(signalServer(h, syscall.SIGKILL))
}

// call TOOL ARGUMENTS is an agent at $URL with $TOKEN. It prints the result.
func call(ts *testscript.TestScript, args []string) {
	transport := &mcp.StreamableClientTransport{Endpoint: ts.Getenv("URL"), HTTPClient: &http.Client{Transport: bearer(ts.Getenv("TOKEN"))}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(context.Background(), transport, nil)
	ts.Check(err)
	defer session.Close()
	result, err := session.CallTool(context.Background(), &mcp.CallToolParams{Name: args[0], Arguments: json.RawMessage(args[1])})
	ts.Check(err)
	ts.Check(json.NewEncoder(ts.Stdout()).Encode(result))
}

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}
