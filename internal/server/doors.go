package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"behest/internal/door/intake"
	"behest/internal/load/config"
	"behest/internal/panics"
	"behest/internal/server/home"
)

const (
	defaultListen = "127.0.0.1:7420"
	anyPort       = "127.0.0.1:0"
)

// doors are a server's listeners.
type doors struct {
	// people serves everything. Local does too, in clear on loopback, if people speaks TLS. Agents serves no API. The last two may be nil.
	people, local, agents net.Listener
	servers               []*http.Server
	ports                 atomic.Pointer[[]uint16]
}

// listen opens the doors, and sets the URL at which this machine's commands and sandboxes reach the server.
func (s *Server) listen() (err error) {
	d := &s.doors
	own := s.settings.Refresh().Own
	lastURL := s.options.Home.Address().URL
	if !s.store.Shared() {
		s.node.Node = own
		s.node.Database = config.SQLite
	}
	s.onClose(d.close)
	d.people, s.URL, err = listen("listen", cmp.Or(s.options.Listen, own.Listen), lastURL)
	if err != nil {
		return err
	}
	if own.AgentListen != "" {
		d.agents, s.AgentURL, err = listen("agent_listen", own.AgentListen, "")
		if err != nil {
			return err
		}
	}
	if own.Cert != "" {
		if err := s.secureDoors(own, lastURL); err != nil {
			return err
		}
	}
	var ports []uint16
	for _, l := range d.all() {
		ports = append(ports, uint16(l.Addr().(*net.TCPAddr).Port))
	}
	d.ports.Store(&ports)
	return nil
}

// secureDoors puts TLS on the open doors, and opens a plain one on loopback for this machine.
func (s *Server) secureDoors(own config.Node, lastURL string) (err error) {
	d := &s.doors
	c := &certificate{cert: own.Cert, key: own.Key}
	if _, err := c.get(nil); err != nil {
		return err
	}
	// The proxy takes over its connection, which HTTP/2 does not allow.
	secure := &tls.Config{GetCertificate: c.get, MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}}
	d.people = tls.NewListener(d.people, secure)
	if d.agents != nil {
		d.agents = tls.NewListener(d.agents, secure)
	}
	s.SecureURL = strings.Replace(s.URL, "http:", "https:", 1)
	s.AgentURL = strings.Replace(s.AgentURL, "http:", "https:", 1)
	d.local, s.URL, err = listen("listen", anyPort, lastURL)
	return err
}

func (d *doors) close() error {
	for _, l := range d.all() {
		_ = l.Close() // One that has been served is closed already.
	}
	return nil
}

func (d *doors) all() []net.Listener {
	return slices.DeleteFunc([]net.Listener{d.people, d.local, d.agents}, func(l net.Listener) bool { return l == nil })
}

// listen takes the configured address or none. Where that leaves the port open it prefers
// the last one, which agents have been given.
func listen(key, configured, lastURL string) (l net.Listener, url string, err error) {
	choices := []string{defaultListen, anyPort}
	if configured != "" {
		choices = []string{configured}
	}
	last := strings.TrimPrefix(lastURL, "http://")
	if choices[len(choices)-1] == anyPort && strings.HasPrefix(last, "127.0.0.1:") {
		choices = append([]string{last}, choices...)
	}
	for _, address := range choices {
		l, err = net.Listen("tcp", address)
		if err != nil {
			continue
		}
		at := *l.Addr().(*net.TCPAddr)
		if at.IP.IsUnspecified() {
			at.IP = net.IPv4(127, 0, 0, 1)
		}
		return l, "http://" + at.String(), nil
	}
	return nil, "", fmt.Errorf("%w; choose another address with `%s` in %s", err, key, home.Config)
}

// serve calls ended when any door stops.
func (d *doors) serve(working *sync.WaitGroup, everything, forAgents http.Handler, ended func()) {
	for _, l := range d.all() {
		handler := everything
		if l == d.agents {
			handler = forAgents
		}
		web, counted := intake.Serve(l, handler)
		d.servers = append(d.servers, web)
		working.Go(func() {
			defer panics.Recover(func(error) { ended() })
			_ = web.Serve(counted)
			ended()
		})
	}
}

// drain lets what is under way finish, and shuts the doors.
func (s *Server) drain() {
	patience, cancel := context.WithTimeout(context.Background(), cmp.Or(s.node.Drain, s.options.Patience))
	defer cancel()
	if s.node.Drain > 0 {
		s.coordinator.Drain(patience)
	}
	var shutting sync.WaitGroup
	grace, end := context.WithCancel(context.Background())
	shut := sync.OnceFunc(func() {
		for _, web := range s.doors.servers {
			shutting.Go(panics.Guard(func() {
				_ = web.Shutdown(grace)
				_ = web.Close()
			}))
		}
	})
	// A call that finds no door goes to another node. One that came in would be refused.
	if s.store.Shared() {
		shut()
	}
	s.cut()
	deadline, _ := patience.Deadline()
	s.gate.Close(max(time.Until(deadline), s.options.Patience/5))
	// What is left are answers on their way out, and calls that wait for a person.
	timer := time.AfterFunc(200*time.Millisecond, end)
	defer timer.Stop()
	shut()
	shutting.Wait()
}

// addresses lists where this server's ports can be reached.
func (d *doors) addresses() (all []netip.AddrPort, err error) {
	local, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	for _, a := range local {
		prefix, err := netip.ParsePrefix(a.String())
		if err != nil {
			continue
		}
		for _, port := range *d.ports.Load() {
			all = append(all, netip.AddrPortFrom(prefix.Addr().Unmap(), port))
		}
	}
	return all, nil
}

// listensAt reports whether an address could reach this server, on any address of this machine, or another node.
func (s *Server) listensAt(at netip.AddrPort) bool {
	at = netip.AddrPortFrom(at.Addr().Unmap().WithZone(""), at.Port())
	if ports := s.doors.ports.Load(); ports == nil || !slices.Contains(*ports, at.Port()) {
		return s.fleet.ListensAt(at)
	}
	own, err := s.doors.addresses()
	if err != nil {
		return true // It may be this machine's, so it is kept from connectors.
	}
	return at.Addr().IsLoopback() || at.Addr().IsUnspecified() || slices.Contains(own, at) || s.fleet.ListensAt(at)
}
