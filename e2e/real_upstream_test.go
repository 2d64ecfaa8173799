//go:build linux && real

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"behest/internal/sandbox"
	"behest/internal/server/home"
)

// putFileServer serves all that its process can see, so only a sandbox keeps it from anything.
// The shell before it writes down its variables, and whether it could reach a listener.
func (d *desk) putFileServer(listener string, confined bool) {
	node, err := exec.LookPath("node")
	d.must(err)
	node, err = filepath.EvalSymlinks(node)
	d.must(err)
	modules, err := filepath.EvalSymlinks(d.part(".tools/node/node_modules"))
	d.must(err)
	limits := ""
	if confined {
		limits = fmt.Sprintf("sandbox: {read: [%q, %q, %q], write: [%q], processes: 200}", filepath.Dir(filepath.Dir(node)), modules, filepath.Dir(d.dir), d.path("inbox"))
	}
	script := `env > "$1/env"; "$0" -e "fetch('$LISTENER').then(() => console.log('reached'), () => console.log('cut off'))" > "$1/net"; exec "$0" "$2" / "$1"`
	d.must(d.home.Write(home.Config, anyPort+fmt.Sprintf(`
connectors:
  fs:
    mcp:
      command: sh
      args: [-c, %q, %q, %q, %q]
      env: {KEY: "credential://key", LISTENER: %q}
      %s
`, script, node, d.path("inbox"), filepath.Join(modules, ".bin/mcp-server-filesystem"), listener, limits)))
}

// works reports whether a call of the file server succeeds.
func (d *desk) works(op, args string) bool {
	d.write("call.yaml", fmt.Sprintf("purpose: One call\npermits: [{op: fs.%s}]\nsteps: {one: {call: {op: fs.%[1]s, args: %s}}}\n", op, args))
	d.behest("check", "call.yaml")
	return d.command(binary, "run", "--no-wait", "call.yaml").Run() == nil
}

func (d *desk) setKey(secret string) {
	set := d.command(binary, "credential", "set", "key")
	set.Stdin = strings.NewReader(secret)
	d.must(set.Run())
}

func TestRealUpstreamInASandbox(t *testing.T) {
	for _, confined := range []bool{true, false} {
		t.Run(fmt.Sprint("confined=", confined), func(t *testing.T) {
			d, listener := newDesk(t), httptest.NewServer(http.NotFoundHandler())
			defer listener.Close()
			const secret = "the-upstreams-own-secret"
			unnamed := filepath.Join(t.TempDir(), "new")
			d.setKey(secret)
			d.putFileServer(listener.URL, confined)
			read := func(path string) bool { return d.works("read_text_file", fmt.Sprintf("{path: %q}", path)) }
			write := func(path string) bool { return d.works("write_file", fmt.Sprintf("{path: %q, content: x}", path)) }
			if !read(d.path("task.yaml")) || !write(d.path("inbox/new")) || d.read("inbox/new") != "x" || !strings.Contains(d.read("inbox/env"), "KEY="+secret) {
				t.Fatal("it lacks what it was given")
			}
			for what, could := range map[string]bool{
				"write a folder under read":  write(d.path("new")),
				"write an unnamed folder":    write(unnamed),
				"reach a listener":           d.read("inbox/net") != "cut off\n",
				"see the user's home's name": !strings.Contains(d.read("inbox/env"), "HOME="+sandbox.HomeDir+"\n"),
			} {
				if could == confined {
					t.Errorf("could it %s? %v", what, could)
				}
			}
			if read(d.home.Path(home.Token)) {
				t.Error("it could read Behest's home")
			}
			if shown := d.naming(secret); len(shown) > 0 {
				t.Errorf("the secret is on a command line: %v", shown)
			}
		})
	}
}

func TestRealUpstreamInASandboxLeavesNoProcess(t *testing.T) {
	d, listener := newDesk(t), httptest.NewServer(http.NotFoundHandler())
	defer listener.Close()
	d.setKey("first")
	d.putFileServer(listener.URL, true)
	for how, end := range map[string]func(){"a crash": d.crash, "a stop": func() { d.behest("stop") }, "a new credential": func() { d.setKey("second") }} {
		d.want(d.behest("ops", "fs.read_text_file"), "0.op", "fs.read_text_file")
		if len(d.naming(d.path("inbox"))) == 0 || len(d.brokers()["fs"]) != 1 {
			t.Fatalf("want a broker and the server under it, and found %v", d.brokers())
		}
		end()
		d.until("nothing is left after "+how, func() bool { return len(d.naming(d.path("inbox"))) == 0 })
	}
}

func TestRealUpstreamIsRefusedWhereNoSandboxWorks(t *testing.T) {
	d := newDesk(t)
	d.must(d.home.Write(home.Config, anyPort+fmt.Sprintf("connectors: {fs: {mcp: {command: /bin/sh, args: [-c, %q], sandbox: {write: [%q]}}}}", ": > "+d.path("ran"), d.dir)))
	ops := d.command(binary, "ops", "fs")
	ops.Env = append(ops.Env, "PATH="+t.TempDir())
	said, _ := ops.CombinedOutput()
	if _, err := os.Stat(d.path("ran")); err == nil || !strings.Contains(string(said), "install") || !strings.Contains(string(said), "bubblewrap") {
		t.Fatalf("it must not run, and the fix must be named: %s", said)
	}
}
