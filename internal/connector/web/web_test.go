package web

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// site is a loopback server that answers as its query says, and a connector that finds it under every name.
type site struct {
	*httptest.Server
	web               *Connector
	requests, lookups atomic.Int32
}

func serve(t *testing.T, start func(http.Handler) *httptest.Server) *site {
	s := &site{web: New(Options{})}
	s.Server = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		if told := r.Header.Get("Cookie") + r.Referer() + r.Header.Get("Authorization"); told != "" {
			t.Errorf("the server was told %q", told)
		}
		w.Header().Set("Set-Cookie", "a=b")
		w.Header().Set("Content-Type", r.FormValue("type"))
		if r.URL.Path == "/loop" || r.FormValue("to") != "" {
			w.Header().Set("Location", r.FormValue("to")+"#")
			w.WriteHeader(http.StatusFound)
		} else if size, err := strconv.Atoi(r.FormValue("gzip")); err == nil {
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			fmt.Fprint(packed, strings.Repeat("a", size))
			packed.Close()
		} else if status, err := strconv.Atoi(r.FormValue("status")); err == nil {
			w.WriteHeader(status)
		}
		fmt.Fprint(w, r.FormValue("body"))
	}))
	t.Cleanup(s.Close)
	s.web.lookup = func(context.Context, string, string) ([]netip.Addr, error) {
		s.lookups.Add(1)
		return []netip.Addr{s.address().Addr()}, nil
	}
	return s
}

func (s *site) address() netip.AddrPort { return netip.MustParseAddrPort(s.Listener.Addr().String()) }

func (s *site) named(host string) string {
	return fmt.Sprintf("http://%s:%d", host, s.address().Port())
}

type follow = func(context.Context, string) (bool, error)

func (s *site) get(t *testing.T, target string, literal bool, f follow) (operation.Result, error) {
	call := connectortest.Read(t, "get", value.Text(map[string]string{"url": target}))
	call.Literal, call.Follow = literal, f
	return s.web.Do(t.Context(), call)
}

func notDone(err error) bool {
	_, ok := errors.AsType[*connector.NotDone](err)
	return ok
}

func TestPages(t *testing.T) {
	s := serve(t, httptest.NewServer)
	for query, want := range map[string]string{
		"type=text/html%3Bcharset=ISO-8859-1&body=caf%E9":       `{"content_type":"text/html","status":200,"text":"café","url":"URL"}}`,
		"type=application/ld%2Bjson&body=caf%C3%A9%FF":          `{"content_type":"application/ld+json","inexact":"some of the page's bytes are no text in its charset, and are shown as U+FFFD","status":200,"text":"café` + "\uFFFD" + `","url":"URL"}}`,
		"type=text/plain%3Bcharset=utf8mb4&body=caf%C3%A9":      `{"content_type":"text/plain","status":200,"text":"café","url":"URL"}}`,
		"type=text/plain&body=%FF%FE%E9%00":                     `{"content_type":"text/plain","status":200,"text":"é","url":"URL"}}`,
		"type=text/html&body=%3Cmeta+charset%3Dkoi8-r%3E%C4%C1": `{"content_type":"text/html","status":200,"text":"<meta charset=koi8-r>да","url":"URL"}}`,
		"status=204":                           `{"content_type":"","status":204,"text":"","url":"URL"}}`,
		"status=404&type=text/plain&body=gone": `{"content_type":"text/plain","status":404,"text":"gone","url":"URL"},"isError":true}`,
		"status=500&type=image/png&body=x":     `{"content_type":"image/png","status":500,"text":"","url":"URL"},"isError":true}`,
		"type=text/plain&gzip=4194304":         `{"content_type":"text/plain","status":200,"text":"` + strings.Repeat("a", maxPage) + `","url":"URL"}}`,
	} {
		target := s.URL + "/?" + query
		result, err := s.get(t, target, true, nil)
		if got := value.Text(result); err != nil || got != `{"structuredContent":`+strings.Replace(want, "URL", target, 1) {
			t.Errorf("%s: %.200s, %v", query, got, err)
		}
	}
	for query, want := range map[string]string{
		"type=application/pdf&gzip=8388609": "larger than 8 MiB",
		"type=text/plain&body=%89PNG%00":    "is binary",
		"type=text/plain&gzip=4194305":      "larger than 4 MiB",
	} {
		if _, err := s.get(t, s.URL+"/?"+query, true, nil); !errors.Is(err, connector.ErrUnreadable) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", query, err, want)
		}
	}
	for query, want := range map[string]string{
		"type=application/pdf&body=a b":     "application/pdf 3",
		"body=x":                            " 1",
		"type=application/pdf&gzip=8388608": "application/pdf 8388608",
	} {
		result, err := s.get(t, s.URL+"/?"+query, true, nil)
		if a := result.Attachment; err != nil || a == nil || fmt.Sprint(a.Type, " ", len(a.Data)) != want {
			t.Errorf("%s: %v, want bytes of %q", query, err, want)
		}
	}
}

func TestRefusalsSendNothing(t *testing.T) {
	s := serve(t, httptest.NewServer)
	check := func(target string, literal bool, want string) {
		if _, err := s.get(t, target, literal, nil); !notDone(err) || !strings.Contains(err.Error(), want) || s.requests.Load() > 0 {
			t.Errorf("%s: %v, want %q", target, err, want)
		}
	}
	check("ftp://"+s.address().String(), true, "not an http")
	check("/page", true, "not an http")
	check(s.named("user@localhost"), true, "user name")
	check(s.URL, false, "private network")
	check(s.named("localhost"), false, "private network")
	check(s.named("public.example"), true, "private network")
	late := connectortest.Call(t, "get", `{"url":"`+s.URL+`"}`)
	late.Literal, late.Deadline = true, time.Now().Add(-time.Second)
	for _, call := range []connector.Call{late, connectortest.Call(t, "get", `{"url":1}`), connectortest.Call(t, "post", `{"url":"`+s.URL+`"}`)} {
		if _, err := s.web.Do(t.Context(), call); !notDone(err) {
			t.Errorf("%s %v: %v", call.Op(), call.Args(), err)
		}
	}
	s.web.own = func(a netip.AddrPort) bool { return a == s.address() }
	check(s.URL, true, "Behest's own")
}

func TestANameIsLookedUpOnce(t *testing.T) {
	s := serve(t, httptest.NewServer)
	if _, err := s.get(t, s.named("localhost"), true, nil); err != nil || s.lookups.Load() != 1 || s.requests.Load() != 1 {
		t.Errorf("%v, after %d lookups", err, s.lookups.Load())
	}
}

func TestCertificatesAreCheckedAgainstTheHostAsWritten(t *testing.T) {
	s := serve(t, httptest.NewTLSServer)
	s.web.tls = &tls.Config{RootCAs: x509.NewCertPool()}
	s.web.tls.RootCAs.AddCert(s.Certificate())
	if _, err := s.get(t, s.URL, true, nil); err != nil {
		t.Error(err)
	}
	if _, err := s.get(t, strings.Replace(s.named("localhost"), "http", "https", 1), true, nil); !notDone(err) || !strings.Contains(err.Error(), "another name") {
		t.Errorf("got %v", err)
	}
}

func TestRedirects(t *testing.T) {
	s := serve(t, httptest.NewServer)
	var asked []string
	answer := func(literal bool, err error) follow {
		return func(_ context.Context, target string) (bool, error) {
			asked = append(asked, target)
			return literal, err
		}
	}
	to := func(target string) string { return "/?to=" + url.QueryEscape(target) }
	next := s.URL + "/next"
	for _, test := range []struct {
		path     string
		follow   follow
		requests int32
		asks     int
		failed   bool
		want     string
	}{
		{to("next"), answer(true, nil), 2, 1, false, `"url":"` + next},
		{to("next"), answer(false, nil), 1, 1, true, "private network"},
		{to("next"), answer(true, errors.New("no permit")), 1, 1, true, next + `\" was not followed: no permit`},
		{to("next"), nil, 1, 0, true, next + `\" was not followed`},
		{to("ftp://" + s.address().String()), answer(true, nil), 1, 0, true, "not an http"},
		{to(s.named("user@localhost")), answer(true, nil), 1, 0, true, "user name"},
		{"/loop", answer(true, nil), 11, 10, true, "more than 10 redirects"},
	} {
		asked = nil
		s.requests.Store(0)
		result, err := s.get(t, s.URL+test.path, true, test.follow)
		if err != nil || result.IsError != test.failed || !strings.Contains(value.Text(result), test.want) ||
			s.requests.Load() != test.requests || len(asked) != test.asks || test.asks == 1 && asked[0] != next {
			t.Errorf("%s: %s, %v, after %d requests and asking about %q", test.path, value.Text(result), err, s.requests.Load(), asked)
		}
	}
}

func TestTheTimeoutStandsStillWhileAPageWaitsForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waits := func(int) error {
			time.Sleep(time.Hour)
			return nil
		}
		began := time.Now()
		ctx, call, cancel := withTimeout(t.Context(), connector.Call{Deadline: began.Add(time.Minute), ReserveText: waits})
		defer cancel()
		if err := call.MakeRoomToRead(maxPage); err != nil {
			t.Fatal(err)
		}
		<-ctx.Done()
		if took := time.Since(began); took != time.Hour+time.Minute {
			t.Errorf("it ended after %s", took)
		}
	})
}
