package server

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"behest/internal/server/home"
	"behest/internal/server/settings"
)

// certificate is read again whenever its files change, so that renewing it needs no restart.
type certificate struct {
	cert, key string
	mu        sync.Mutex
	seen      [2]os.FileInfo
	pair      *tls.Certificate
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	cert, _ := os.Stat(c.cert)
	key, _ := os.Stat(c.key)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pair != nil && settings.Unchanged(cert, c.seen[0]) && settings.Unchanged(key, c.seen[1]) {
		return c.pair, nil
	}
	c.seen = [2]os.FileInfo{cert, key}
	pair, err := tls.LoadX509KeyPair(c.cert, c.key)
	switch {
	case err == nil:
		c.pair = &pair
	case c.pair == nil:
		return nil, fmt.Errorf("`tls` in %s needs a certificate and its key in PEM: %w", home.Config, err)
	default:
		slog.Warn("the certificate's files were not taken, and the last good pair stays in use", "error", err)
	}
	return c.pair, nil
}
