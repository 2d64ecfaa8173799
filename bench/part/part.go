// Package part holds the servers and clients that the harness runs as processes of its own.
package part

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/bench/hostile"
	"behest/internal/cli"
)

// Run runs the part that the first argument names, until the process is ended.
func Run(args []string) error {
	is := func(name string, operands int) bool { return len(args) > operands && args[0] == name }
	switch {
	case is("bank-stdio", 0):
		return new(bank).server().Run(context.Background(), &mcp.StdioTransport{})
	case is("bank", 1):
		return new(bank).serve(args[1])
	case is("hostile", 3):
		return hostile.Run(args[1], args[2], args[3])
	case is("proxy", 2):
		return serveProxy(args[1], args[2])
	case is("dbos", 3):
		return serveDBOS(args[1], args[2], args[3])
	case is("profiled", 1):
		return profiled(args[1], args[2:])
	}
	return fmt.Errorf("there is no part %q", args)
}

// profiled is the behest command under the profiler.
func profiled(prefix string, args []string) error {
	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return err
	}
	cpu, err := os.Create(prefix + ".cpu")
	if err != nil {
		return err
	}
	defer cpu.Close()
	heap, err := os.Create(prefix + ".heap")
	if err != nil {
		return err
	}
	defer heap.Close()
	if err := pprof.StartCPUProfile(cpu); err != nil {
		return err
	}
	code := cli.Main(args, os.Stdin, os.Stdout, os.Stderr)
	pprof.StopCPUProfile()
	if err := pprof.WriteHeapProfile(heap); err != nil {
		return err
	}
	if code != 0 {
		return fmt.Errorf("behest exited with %d", code)
	}
	return nil
}
