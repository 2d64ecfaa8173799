package broker

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"behest/internal/connector/mcp"
	"behest/internal/panics"
	"behest/internal/sandbox"
)

// A Launcher starts a broker. It gives the socket, and a function that waits for the broker's end
// and says what that was. The broker is killed when ctx ends.
type Launcher func(ctx context.Context) (conn net.Conn, wait func() error, err error)

// reach is the least of the host with which a connector works.
func (s Settings) reach() sandbox.Reach {
	if s.Files != nil || s.MCP != nil && s.MCP.Command != "" {
		return sandbox.Host
	}
	return sandbox.Network
}

// Sandbox is what a connector's broker is given, unless the operator has written a sandbox for it.
func (s Settings) Sandbox(hide []string) sandbox.Spec {
	spec := sandbox.Spec{Reach: s.reach(), Hide: hide}
	switch {
	case spec.Reach == sandbox.Network:
		spec.Env = proxyVariables()
		spec.Files = copyAuthorities(spec.Env)
	case s.MCP != nil:
		spec.Env = mcp.Inherited()
	}
	return spec
}

func proxyVariables() map[string]string {
	env := map[string]string{}
	for _, upper := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		for _, name := range []string{upper, strings.ToLower(upper)} {
			if setting, ok := os.LookupEnv(name); ok {
				env[name] = setting
			}
		}
	}
	return env
}

// copyAuthorities gives the certificates that this process's variables name, and points env to the copies.
func copyAuthorities(env map[string]string) map[string][]byte {
	const file, folder = "roots.pem", "roots"
	copies := map[string][]byte{}
	if name := os.Getenv("SSL_CERT_FILE"); name != "" {
		env["SSL_CERT_FILE"] = path.Join(sandbox.FilesDir, file)
		copies[file] = certificatesAt(name)
	}
	if folders := os.Getenv("SSL_CERT_DIR"); folders != "" {
		env["SSL_CERT_DIR"] = path.Join(sandbox.FilesDir, folder)
		var all []byte
		for _, dir := range filepath.SplitList(folders) {
			all = append(all, certificatesAt(dir)...)
		}
		copies[path.Join(folder, file)] = all
	}
	return copies
}

// certificates holds what has been read, by path.
var certificates sync.Map

// certificatesAt reads a file, or each file of a folder. Like crypto/x509, it does so once in
// a process's life, and passes over what cannot be read.
func certificatesAt(name string) []byte {
	if known, ok := certificates.Load(name); ok {
		return known.([]byte)
	}
	content, _ := os.ReadFile(name)
	found := certificatesIn(content)
	entries, _ := os.ReadDir(name)
	for _, entry := range entries {
		content, _ := os.ReadFile(filepath.Join(name, entry.Name()))
		found = append(found, certificatesIn(content)...)
	}
	certificates.Store(name, found)
	return found
}

// certificatesIn leaves out whatever else a PEM file holds, such as a private key.
func certificatesIn(content []byte) []byte {
	var found []byte
	for {
		block, rest := pem.Decode(content)
		if block == nil {
			return found
		}
		if block.Type == "CERTIFICATE" {
			found = append(found, pem.EncodeToMemory(block)...)
		}
		content = rest
	}
}

// Confined launches a broker in a sandbox.
func Confined(name string, spec sandbox.Spec) Launcher {
	return func(ctx context.Context) (net.Conn, func() error, error) {
		ours, theirs, err := socketPair()
		if err != nil {
			return nil, nil, err
		}
		conn, err := connOf(ours)
		if err != nil {
			theirs.Close()
			return nil, nil, err
		}
		var said firstLine
		launched := spec
		launched.Self = true
		launched.Command = []string{Argument, name}
		launched.Inherit = []*os.File{theirs}
		launched.Stderr = &said
		return conn, inBackground(func() error {
			code, err := sandbox.Run(ctx, launched)
			if errors.Is(err, sandbox.ErrTotal) {
				slog.Warn("an MCP server was stopped", "connector", name, "why", err)
			}
			if err != nil {
				return err
			}
			return exitError{code: code, said: said.text}
		}), nil
	}
}

// exitError is how a confined broker ended.
type exitError struct {
	code int
	said string
}

func (e exitError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("exit status %d %s", e.code, e.said))
}

// killed reports whether a signal ended it.
func (e exitError) killed() bool { return e.code > 128 }

// InCore launches a broker as a part of this process, where nothing confines it.
func InCore(context.Context) (net.Conn, func() error, error) {
	ours, theirs := net.Pipe()
	unrestricted := func(Settings) error { return nil }
	return ours, inBackground(func() error { return serve(theirs, unrestricted, func() {}) }), nil
}

// inBackground starts f, and gives a function that waits for its error.
func inBackground(f func() error) func() error {
	ended := make(chan error, 1)
	go func() {
		defer panics.Recover(func(err error) { ended <- err })
		ended <- f()
	}()
	return func() error { return <-ended }
}

// firstLine keeps the beginning of a broker's stderr, where Go says why it stopped.
type firstLine struct {
	text string
	over bool
}

func (l *firstLine) Write(data []byte) (int, error) {
	// A longer one is left out whole, since a cut could hide a secret from the scrubber.
	const longest = 4096
	if l.over {
		return len(data), nil
	}
	line, _, ended := strings.Cut(string(data), "\n")
	l.text += line
	l.over = ended
	if len(l.text) > longest {
		l.text = ""
		l.over = true
	}
	return len(data), nil
}
