// Command oauth runs the example authorization server of zitadel/oidc, on loopback and in
// memory. The protocol, the token store and the login page are all that project's. This
// file only names the clients and the scopes. It is a module of its own, which keeps
// that project out of Behest's dependencies.
//
// It prints its address, and ends when its standard input does. The person is
// test-user@127.0.0.1, with the password verysecure.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/zitadel/oidc/v3/example/server/exampleop"
	"github.com/zitadel/oidc/v3/example/server/storage"
	"github.com/zitadel/oidc/v3/pkg/op"
)

func main() {
	issuer := flag.String("issuer", "", "the address of a proxy in front of it, if there is one")
	scopes := flag.String("scopes", "", "the scopes that it grants, with commas between")
	flag.Parse()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	address := "http://" + listener.Addr().String()
	if *issuer == "" {
		*issuer = address
	}
	// The second client is an API, which may introspect the tokens that name it as their audience.
	storage.RegisterClients(
		storage.WebClient("behest", "example-client-secret", "http://127.0.0.1/callback", "http://127.0.0.1/console/login/callback"),
		storage.WebClient("api", "example-api-secret"),
	)
	store := clients{storage.NewStorage(storage.NewUserStore(*issuer)), strings.Split(*scopes, ",")}
	router := exampleop.SetupServer(*issuer, store, slog.New(slog.DiscardHandler), false)
	go func() { log.Fatal(http.Serve(listener, router)) }()
	fmt.Println(address)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

type clients struct {
	*storage.Storage
	scopes []string
}

func (s clients) GetClientByClientID(ctx context.Context, id string) (op.Client, error) {
	found, err := s.Storage.GetClientByClientID(ctx, id)
	return client{found, s.scopes}, err
}

type client struct {
	op.Client
	scopes []string
}

func (c client) IsScopeAllowed(scope string) bool { return slices.Contains(c.scopes, scope) }

// ApplicationType lets the redirect to loopback have any port (RFC 8252).
func (client) ApplicationType() op.ApplicationType { return op.ApplicationTypeNative }
