//go:build unix

// Package e2e uses the built binary as a person or a script would. The scripts in
// testdata read like a terminal. Tests with the tag `real` need `make tools`.
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	// The import makes `go test` forget a cached result when the program changes.
	_ "behest/internal/cli"
	"behest/internal/connector/broker"
)

// binary is the program under test, and shopBinary the stand-in of the support example.
var binary, shopBinary string

func TestMain(m *testing.M) {
	broker.Init()
	if entries := os.Getenv(dieAt); entries != "" {
		panic(serveUntil(entries))
	}
	if function := os.Getenv(dieIn); function != "" {
		panic(serveUntilIn(function))
	}
	dir, err := os.MkdirTemp("", "behest-e2e-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary, shopBinary = filepath.Join(dir, "behest"), filepath.Join(dir, "shop")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", dir, "behest/cmd/behest", "behest/examples/support/shop")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if said, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, said))
	}
	m.Run()
}
