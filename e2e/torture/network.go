//go:build linux

package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// host is a machine on the harness's network. Each but the witness has a namespace, and a veth to the harness's own, which routes.
// Packets are dropped there, so that neither end is told.
type host struct {
	name   string
	subnet int
}

var (
	nodeHosts     = []host{{"node0", 1}, {"node1", 2}, {"node2", 3}}
	databaseHosts = []host{{"db0", 4}, {"db1", 5}}
	bouncerHost   = host{"bouncer", 6}
	// witnessHost is an address of the harness's own namespace. The clients use others.
	witnessHost = host{"witness", 7}
	// databaseSide is all through which a node may reach the database.
	databaseSide = []host{databaseHosts[0], databaseHosts[1], bouncerHost}
)

func (h host) address() string   { return fmt.Sprintf("10.77.%d.2", h.subnet) }
func (h host) gateway() string   { return fmt.Sprintf("10.77.%d.1", h.subnet) }
func (h host) namespace() string { return "/run/netns/" + h.name }

// command runs a program on the host. Its process is the program's own.
func (h host) command(program string, args ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--net=" + h.namespace(), program}, args...)...)
}

// commandAsNobody is for the servers that refuse to run as root.
func (h host) commandAsNobody(program string, args ...string) *exec.Cmd {
	user := fmt.Sprint(nobody)
	c := exec.Command("nsenter", append([]string{"--net=" + h.namespace(), "--setuid", user, "--setgid", user, program}, args...)...)
	c.Dir = "/"
	return c
}

// listenOnLoopback listens where only the host's own processes can connect.
func (h host) listenOnLoopback(port int) (net.Listener, error) {
	theirs, err := os.Open(h.namespace())
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	own, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return nil, err
	}
	defer own.Close()
	if err := unix.Setns(int(theirs.Fd()), unix.CLONE_NEWNET); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	return listener, errors.Join(err, unix.Setns(int(own.Fd()), unix.CLONE_NEWNET))
}

// buildNetwork must run in a namespace of the harness's own.
func buildNetwork() error {
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0o600); err != nil {
		return err
	}
	// The rule for local addresses moves back, so that packets for the witness can be dropped too.
	err := ip(exec.Command, "link set lo up", "address add "+witnessHost.address()+"/32 dev lo",
		"rule add pref 100 lookup local", "rule del pref 0")
	if err != nil {
		return err
	}
	for _, h := range append(nodeHosts, databaseSide...) {
		if err := h.join(); err != nil {
			return err
		}
	}
	return nil
}

func (h host) join() error {
	err := ip(exec.Command,
		"netns add "+h.name,
		fmt.Sprintf("link add name %s type veth peer name eth0 netns %[1]s", h.name),
		fmt.Sprintf("address add %s/24 dev %s", h.gateway(), h.name),
		fmt.Sprintf("link set dev %s up", h.name))
	if err != nil {
		return err
	}
	return ip(h.command, "link set lo up", "address add "+h.address()+"/24 dev eth0", "link set eth0 up",
		"route add default via "+h.gateway())
}

func ip(command func(string, ...string) *exec.Cmd, lines ...string) error {
	c := command("ip", "-batch", "-")
	c.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	return runToEnd(c)
}

func runToEnd(c *exec.Cmd) error {
	if said, err := c.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", c, err, said)
	}
	return nil
}

// loss is which of a host's packets are lost.
type loss string

const (
	bothWays loss = "both ways"
	outbound loss = "what it sends"
	inbound  loss = "what it is sent"
)

// partition lists the routes on which packets are lost.
type partition []string

func between(one host, lost loss, others ...host) (p partition) {
	for _, other := range others {
		if lost != inbound {
			p = append(p, fmt.Sprintf("from %s to %s", one.address(), other.address()))
		}
		if lost != outbound {
			p = append(p, fmt.Sprintf("from %s to %s", other.address(), one.address()))
		}
	}
	return p
}

func (p partition) begin() error { return p.change("add") }
func (p partition) heal() error  { return p.change("del") }

func (p partition) change(verb string) error {
	var lines []string
	for _, route := range p {
		lines = append(lines, fmt.Sprintf("rule %s pref 10 %s blackhole", verb, route))
	}
	return ip(exec.Command, lines...)
}

// hasUnsent reports whether a process's host holds bytes for another that it has sent and that were not received.
func hasUnsent(pid int, to host) bool {
	table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/tcp", pid)) // Its process may have ended.
	a := net.ParseIP(to.address()).To4()
	remote := fmt.Sprintf("%02X%02X%02X%02X:", a[3], a[2], a[1], a[0])
	const established = "01"
	for line := range strings.Lines(string(table)) {
		// The fields are a number, the two addresses, the state, and the lengths of the two queues.
		f := strings.Fields(line)
		if len(f) > 4 && strings.HasPrefix(f[2], remote) && f[3] == established && !strings.HasPrefix(f[4], "00000000:") {
			return true
		}
	}
	return false
}
