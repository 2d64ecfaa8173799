//go:build linux

package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	vaultPort = 7000
	vaultOp   = "vault.look"
)

// tokenLife is so short that nearly every call renews the token, which a node does under a lease.
const tokenLife = time.Second

// vault is an API with its own authorization server.
type vault struct {
	// onToken is called once, when a token is next asked for.
	onToken atomic.Pointer[func()]
}

// startVault serves for as long as the process runs.
func startVault() (*vault, error) {
	v := &vault{}
	for _, h := range nodeHosts {
		listener, err := h.listenOnLoopback(vaultPort)
		if err != nil {
			return nil, err
		}
		go func() { _ = http.Serve(listener, v) }()
	}
	return v, nil
}

// vaultConnector is the vault's part of behest.yaml.
func vaultConnector() string {
	return file("vault.yaml", "VAULT", fmt.Sprint("http://127.0.0.1:", vaultPort))
}

func (v *vault) ServeHTTP(to http.ResponseWriter, r *http.Request) {
	to.Header().Set("Content-Type", "application/json")
	if r.URL.Path != "/token" {
		_ = json.NewEncoder(to).Encode(object{})
		return
	}
	if do := v.onToken.Swap(nil); do != nil {
		(*do)()
	}
	_ = json.NewEncoder(to).Encode(object{"access_token": rand.Text(), "token_type": "Bearer", "expires_in": tokenLife.Seconds()})
}
