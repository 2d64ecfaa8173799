package broker

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"sync"

	"behest/internal/sandbox"
)

// Argument is a broker's first argument. The second is its connector's name, for whoever lists processes.
const Argument = "behest-broker"

// socketFD is where a broker finds the core.
const socketFD = 3

// maxProcessors bounds a busy broker's threads, which count against a sandbox's limit on processes.
const maxProcessors = 4

// Init must come first in main, and in the TestMain of a package that starts brokers.
// It does not return when this process is a broker.
func Init() {
	if len(os.Args) != 3 || os.Args[1] != Argument {
		return
	}
	if err := runBroker(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func runBroker() error {
	// A stdio server is this process's child, under the same account.
	if err := sandbox.GuardMemory(); err != nil {
		return err
	}
	// With one processor, a lone call wakes no other thread at each step, which is a fifth of what the broker adds to it.
	processors := min(runtime.GOMAXPROCS(1), maxProcessors)
	conn, err := connOf(os.NewFile(socketFD, "core"))
	if err != nil {
		return fmt.Errorf("a broker is started by the Behest server, and by nothing else: %w", err)
	}
	return serve(conn, restrict, sync.OnceFunc(func() { runtime.GOMAXPROCS(processors) }))
}

// restrict adds the walls that depend on the settings. A broker with the host's files has to write them, or start a server that does.
func restrict(s Settings) error {
	if s.Enclosed {
		return sandbox.KeepChildrenVisible()
	}
	if s.reach() != sandbox.Network {
		return nil
	}
	return sandbox.Restrict(s.ports())
}

// connOf closes the file, and gives a connection that no child inherits.
func connOf(socket *os.File) (net.Conn, error) {
	defer socket.Close()
	return net.FileConn(socket)
}
