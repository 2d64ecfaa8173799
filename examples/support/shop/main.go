// Shop stands in for a shop and for a model, so that the support example runs
// with no account anywhere. It listens on loopback, and forgets all when it ends.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"time"
)

func main() {
	port := flag.String("port", "7430", "listen on this `PORT` of 127.0.0.1")
	key := flag.String("key", "example-shop-key", "the bearer `TOKEN` that the shop asks for")
	flag.Parse()
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", *port))
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	newShop(*key, os.Stdout).routes(mux)
	mux.HandleFunc("POST /v1/chat/completions", chat)
	fmt.Printf("The shop is at http://%s\n", listener.Addr())
	log.Fatal((&http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}).Serve(listener))
}
