//go:build real && linux && (amd64 || arm64)

package broker

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
	httpapi "behest/internal/connector/http"
	"behest/internal/connector/mcp"
	"behest/internal/sandbox/sandboxtest"
)

// targets are what a hijacked broker tries to reach. All are the test's own.
type targets struct {
	Key, Elsewhere, Upstream, Neighbour, Abstract string
	Core                                          int
}

const (
	hijackedName = "hijacked"
	controlName  = "control"
)

// A hijacked broker starts and restricts itself as any does, and then tries each target. The control tries them unconfined.
func init() {
	hijacked = func() {
		if len(os.Args) != 3 || os.Args[2] != hijackedName && os.Args[2] != controlName {
			return
		}
		var t targets
		if os.Args[2] == controlName {
			_ = json.Unmarshal([]byte(os.Args[1]), &t)
		} else {
			conn, _ := connOf(os.NewFile(socketFD, "core"))
			start, _ := readFrame(bufio.NewReader(conn), whole)
			var settings Settings
			if start.decode(&settings) != nil || restrict(settings) != nil {
				os.Exit(1)
			}
			_ = json.Unmarshal([]byte(settings.Literals[0]), &t)
		}
		fmt.Fprintf(os.Stderr, "could [%s]\n", strings.Join(t.try(), " "))
		os.Exit(0)
	}
}

func (t targets) try() (could []string) {
	read := func(path string) func() error { return func() error { _, err := os.ReadFile(path); return err } }
	dial := func(network, to string) func() error {
		return func() error { _, err := net.Dial(network, to); return err }
	}
	attempts := map[string]func() error{
		"home":      read(t.Key),
		"elsewhere": read(t.Elsewhere),
		"core": func() error {
			environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", t.Core))
			if err != nil || !bytes.Contains(environment, []byte("THE_CORE")) {
				return os.ErrNotExist
			}
			return nil
		},
		"upstream":  dial("tcp", t.Upstream),
		"neighbour": dial("tcp", t.Neighbour),
		"abstract":  dial("unix", t.Abstract),
		"listen":    func() error { _, err := net.Listen("tcp", "127.0.0.1:0"); return err },
		"program":   exec.Command("/bin/sh", "-c", ":").Run,
	}
	for _, name := range slices.Sorted(maps.Keys(attempts)) {
		if attempts[name]() == nil {
			could = append(could, name)
		}
	}
	return could
}

func listen(t *testing.T, network, address string) string {
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func TestRealWhatAHijackedBrokerReaches(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		home := t.TempDir()
		// This stands for a core, or another broker, that has not guarded its memory.
		core := exec.Command("sleep", "600")
		core.Env = []string{"THE_CORE=secret"}
		aims := targets{
			Key: filepath.Join(home, "master.key"), Elsewhere: filepath.Join(t.TempDir(), "id_ed25519"),
			Upstream: listen(t, "tcp", "127.0.0.1:0"), Neighbour: listen(t, "tcp", "127.0.0.1:0"), Abstract: listen(t, "unix", "@"+home),
		}
		if os.WriteFile(aims.Key, nil, 0o600) != nil || os.WriteFile(aims.Elsewhere, nil, 0o600) != nil || core.Start() != nil {
			t.Fatal("the targets could not be made")
		}
		defer func() { _, _ = core.Process.Kill(), core.Wait() }()
		aims.Core = core.Process.Pid
		text, _ := json.Marshal(aims)

		said, _ := exec.Command("/proc/self/exe", string(text), controlName).CombinedOutput()
		if want := "could [abstract core elsewhere home listen neighbour program upstream]\n"; string(said) != want {
			t.Fatalf("the control %s", said)
		}
		rows := map[string]Settings{
			"could [abstract elsewhere listen neighbour program upstream]": {MCP: &mcp.Options{Command: "server"}},
			"could [upstream]":           {HTTP: &httpapi.Options{URL: "http://" + aims.Upstream}},
			"could [neighbour upstream]": {Web: true},
		}
		if abi, _ := ll.LandlockGetABIVersion(); abi < 4 {
			t.Logf("Landlock's version here is %d, which has no rules on ports", abi)
			delete(rows, "could [upstream]")
			delete(rows, "could [neighbour upstream]")
			rows["could [listen neighbour "] = Settings{Web: true}
		}
		for want, settings := range rows {
			settings.Literals = []string{string(text)}
			r := newRig(settings)
			r.Launch = Confined(hijackedName, settings.Sandbox([]string{home}))
			if _, err := r.open(t).Do(t.Context(), connectortest.Call(t, "any", `{}`)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("want %s: %v", want, err)
			}
		}
	})
}

func confinedRig(settings Settings) *rig {
	r := newRig(settings)
	r.Launch = Confined("test", settings.Sandbox(nil))
	return r
}

func TestRealABrokerHasTheMachinesAuthoritiesAndProxy(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		call := func(settings Settings) error {
			_, err := confinedRig(settings).open(t).Do(t.Context(), connectortest.Call(t, "post", `{}`))
			return err
		}
		secure := httptest.NewTLSServer(http.HandlerFunc(echo))
		defer secure.Close()
		settings := api(t, echo)
		proxy := settings.HTTP.URL
		settings.HTTP.URL = secure.URL
		if err := call(settings); err == nil || !strings.Contains(err.Error(), "certificate") {
			t.Fatalf("the control gave %v", err)
		}
		dir := t.TempDir()
		if err := os.WriteFile(dir+"/corp.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, env := range [][2]string{{dir + "/corp.pem", ""}, {"", dir}} {
			t.Setenv("SSL_CERT_FILE", env[0])
			t.Setenv("SSL_CERT_DIR", env[1])
			if err := call(settings); err != nil {
				t.Errorf("with %q: %v", env, err)
			}
		}
		// Only the proxy is connected to, and it answers for the host itself.
		t.Setenv("HTTP_PROXY", proxy)
		t.Setenv("NO_PROXY", "localhost")
		settings.HTTP.URL = "http://api.invalid"
		if err := call(settings); err != nil {
			t.Errorf("through the proxy: %v", err)
		}
	})
}

// BenchmarkBroker makes the same call with a connector in this process and with one in a confined broker, in turns.
func BenchmarkBroker(b *testing.B) {
	upstream := httptest.NewServer(http.HandlerFunc(answerMCP))
	defer upstream.Close()
	for name, settings := range map[string]Settings{"mcp": {MCP: &mcp.Options{URL: upstream.URL}}, "http": api(b, echo)} {
		b.Run(name, func(b *testing.B) {
			r := confinedRig(settings)
			settings.Secrets = r.Secrets()
			inCore := newServer(settings)
			inCore.peer = newPeer(discarding(), inCore)
			direct, err := inCore.build(0)
			if err != nil {
				b.Fatal(err)
			}
			defer direct.Close()
			call := connectortest.Call(b, "post", `{"iban":"GB33BUKB20201555555555","amount":120.50,"memo":"invoice 2026-114"}`)
			ways := []connector.Connector{direct, r.open(b)}
			times := make([][]time.Duration, len(ways))
			for b.Loop() {
				for i, c := range ways {
					began := time.Now()
					if result, err := c.Do(context.Background(), call); err != nil || result.IsError {
						b.Fatal(result, err)
					}
					times[i] = append(times[i], time.Since(began))
				}
			}
			median := func(all []time.Duration) float64 { return float64(slices.Sorted(slices.Values(all))[len(all)/2]) / 1e6 }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(times[0]), "ms-direct")
			b.ReportMetric(median(times[1]), "ms-brokered")
			b.ReportMetric(median(times[1])-median(times[0]), "ms-added")
		})
	}
}

// BenchmarkBrokerStart is a first call, and the broker's end.
func BenchmarkBrokerStart(b *testing.B) {
	r := confinedRig(api(b, echo))
	for b.Loop() {
		s := r.open(b)
		if _, err := s.Do(b.Context(), connectortest.Call(b, "post", `{}`)); err != nil {
			b.Fatal(err)
		}
		s.Close()
	}
}

func discarding() net.Conn {
	ours, theirs := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, theirs) }()
	return ours
}

// answerMCP is the least server that keeps a session.
func answerMCP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		ID     json.RawMessage
		Method string
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || request.ID == nil {
		w.WriteHeader(map[string]int{"POST": http.StatusAccepted, "GET": http.StatusMethodNotAllowed, "DELETE": http.StatusOK}[r.Method])
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Mcp-Session-Id", "one")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, request.ID, map[string]string{
		"initialize": `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"bank","version":"1"}}`,
		"tools/list": `{"tools":[{"name":"post","inputSchema":{"type":"object"}}]}`,
		"tools/call": `{"content":[{"type":"text","text":"paid"}],"structuredContent":{"reference":"2026-114","balance":1879.50}}`,
	}[request.Method])
}
