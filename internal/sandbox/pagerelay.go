//go:build linux && (amd64 || arm64)

package sandbox

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// consoleCookie matches a pair that is one of the console's cookies, or that a browser would send back as one.
var consoleCookie = regexp.MustCompile(`(?i)^[\s=]*(__Host-)?behest-[0-9a-f]{8}-`)

// A pageRelay passes a browser's requests to one of a sandbox's servers, and keeps that server from the console.
//
// Cookies go by host and ignore ports, and the console's links name an address. So a page is shown only under the
// name localhost, where it is of another site and its scripts have other cookies. For a person who opens the console
// under that name too, the console's cookies are also taken out of each request and each answer.
type pageRelay struct {
	port  int
	proxy *httputil.ReverseProxy
}

func newPageRelay(port int, dial func(ctx context.Context, network, address string) (net.Conn, error)) *pageRelay {
	return &pageRelay{port: port, proxy: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = "http"
			r.Out.URL.Host = "localhost"
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			dropConsoleCookies(r.Out.Header)
		},
		ModifyResponse: guardAnswer,
		FlushInterval:  -1,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			http.Error(w, fmt.Sprintf("Nothing in the sandbox answers HTTP on port %d.", port), http.StatusBadGateway)
		},
		// The log would be written on the agent's screen.
		ErrorLog:  log.New(io.Discard, "", 0),
		Transport: &http.Transport{DialContext: dial, DisableCompression: true, DisableKeepAlives: true},
	}}
}

func hostName(r *http.Request) string { return strings.ToLower((&url.URL{Host: r.Host}).Hostname()) }

func isLocalhost(name string) bool {
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}

func (p *pageRelay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := hostName(r)
	switch {
	case !isLocalhost(name) && !slices.Contains(loopbacks, name) && name != "0.0.0.0":
		// A stranger's DNS may have pointed any other name here.
		http.Error(w, fmt.Sprintf("Open this as http://localhost:%d.", p.port), http.StatusMisdirectedRequest)
	case !isLocalhost(name) && r.Header.Get("Sec-Fetch-Mode") == "navigate":
		http.Redirect(w, r, "http://"+hostPort("localhost", p.port)+r.URL.RequestURI(), http.StatusTemporaryRedirect)
	default:
		_ = http.NewResponseController(w).EnableFullDuplex()
		p.proxy.ServeHTTP(finalOnly{w}, r)
	}
}

// finalOnly drops informational answers, whose headers the proxy passes on unseen.
type finalOnly struct{ http.ResponseWriter }

func (w finalOnly) WriteHeader(status int) {
	if status >= http.StatusOK {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w finalOnly) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func dropConsoleCookies(header http.Header) {
	pairs := strings.Split(strings.Join(header.Values("Cookie"), "; "), ";")
	rest := strings.TrimSpace(strings.Join(slices.DeleteFunc(pairs, consoleCookie.MatchString), ";"))
	header.Del("Cookie")
	if rest != "" {
		header.Set("Cookie", rest)
	}
}

func guardAnswer(answer *http.Response) error {
	header := answer.Header
	header["Set-Cookie"] = slices.DeleteFunc(header["Set-Cookie"], consoleCookie.MatchString)
	header.Del("Clear-Site-Data")
	if !isLocalhost(hostName(answer.Request)) {
		// Should a browser show this as a page all the same, the page has no origin, and so no cookies.
		header.Add("Content-Security-Policy", "sandbox")
		header.Del("Set-Cookie")
	}
	return nil
}
