package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"behest/internal/door/api/client"
	"behest/internal/server/home"
)

// connection remembers which server the commands talk to. It is safe for concurrent use.
type connection struct {
	home home.Home
	// say tells the person of a wait.
	say func(string)

	mu sync.Mutex
	// server has no token until one has been found.
	server client.Server
}

// find gives the server, and on first use looks for it or starts it. It gives [client.ErrUnreachable]
// once the home's server has left that address, since the port may then be a stranger's and must not be sent a token.
func (c *connection) find() (client.Server, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.server.Token != "" {
		return c.stillThere()
	}
	server, err := findServer(c.home, c.say)
	if err != nil {
		return client.Server{}, err
	}
	c.server = server
	return server, nil
}

func (c *connection) stillThere() (client.Server, error) {
	if remote() || c.home.Taken() && c.home.Address().URL == c.server.URL {
		return c.server, nil
	}
	return client.Server{}, fmt.Errorf("%w at %s: it has stopped\nThe request was not sent, so nothing was changed",
		client.ErrUnreachable, c.server.URL)
}

// Reconnect looks for the server again, and starts one if it is gone. If that fails, the last address stays.
func (c *connection) Reconnect() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	server, err := findServer(c.home, c.say)
	if err != nil {
		return err
	}
	c.server = server
	return nil
}

// Locate gives the server's address, and first reconnects if the server has left the last one.
func (c *connection) Locate() (string, error) {
	server, err := c.find()
	if !errors.Is(err, client.ErrUnreachable) {
		return server.URL, err
	}
	if err := c.Reconnect(); err != nil {
		return "", err
	}
	return c.URL(), nil
}

// URL is that of the server that was last found.
func (c *connection) URL() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.server.URL
}

// remote reports whether the environment names a server, in place of the home's own.
func remote() bool { return os.Getenv("BEHEST_URL") != "" }

// findServer gives the server that the environment names, or else the home's, which it starts if need be.
func findServer(h home.Home, say func(string)) (client.Server, error) {
	server := client.Server{
		URL:   strings.TrimSuffix(os.Getenv("BEHEST_URL"), "/"),
		Token: strings.TrimSpace(os.Getenv("BEHEST_TOKEN")),
	}
	if server.URL == "" {
		url, err := ensureServer(h, say)
		if err != nil {
			return client.Server{}, err
		}
		server.URL = url
	}
	// The home's token goes only to the home's own server.
	if server.Token == "" && server.URL == h.Address().URL && h.Taken() {
		text, err := os.ReadFile(h.Path(home.Token))
		if err != nil {
			return client.Server{}, fmt.Errorf("%w; set BEHEST_TOKEN, or end the server and run `behest serve --new-token NAME`", err)
		}
		server.Token = strings.TrimSpace(string(text))
	}
	if server.Token == "" {
		return client.Server{}, usage("BEHEST_URL needs a person's token in BEHEST_TOKEN")
	}
	return server, nil
}
