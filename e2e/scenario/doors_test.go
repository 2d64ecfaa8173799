package scenario

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"behest/internal/server"
)

// status is zero if there is no answer.
func status(client *http.Client, url, token string) int {
	r, _ := http.NewRequest(http.MethodGet, url, nil)
	r.Header.Set("Authorization", "Bearer "+token)
	response, err := client.Do(r)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

// certify puts a new certificate in the home, and gives a client that trusts it alone.
func (h *house) certify() *http.Client {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	terms := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	signed, err := x509.CreateCertificate(rand.Reader, terms, terms, key.Public(), key)
	secret, _ := x509.MarshalPKCS8PrivateKey(key)
	cert, trusted := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), x509.NewCertPool()
	if err := errors.Join(err, h.home.Write("cert.pem", string(cert)), h.home.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})))); err != nil {
		h.Fatal(err)
	}
	trusted.AppendCertsFromPEM(cert)
	return &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: trusted}}}
}

func TestTheAgentsDoorHasNoAPI(t *testing.T) {
	h := newHouse(t, "agent_listen: 127.0.0.1:0\npublic_url: https://behest.example/\nagent_url: http://agents.example:8000")
	agent, door := h.open(payTask), h.as(h.token)
	door.url = h.server.AgentURL
	h.want(agent.at(door).pay("GB1", 1), "state", "done")
	for path, want := range map[string]int{"/v1/status": 404, "/openapi.json": 404, "/": 404, "/healthz": 200} {
		if got := status(http.DefaultClient, door.url+path, h.token); got != want {
			t.Errorf("%s gave %d", path, got)
		}
	}
	order := h.order(payTask)
	h.want(h.must("POST /keys", order), "url", "https://behest.example/v1/runs")
	order["agent"] = true
	h.want(h.must("POST /runs", order), "url", "http://agents.example:8000/mcp")
	h.want(agent.call("behest_delegate", `{"purpose":"Help","permits":[{"op":"bank.suppliers"}]}`), "value.url", "http://agents.example:8000/mcp")
}

func TestTLSTakesARenewedCertificate(t *testing.T) {
	h := emptyHouse(t)
	h.configure("agent_listen: 127.0.0.1:0\ntls: {cert: cert.pem, key: key.pem}")
	if _, err := server.Start(t.Context(), server.Options{Home: h.home, Database: h.database, Listen: "127.0.0.1:0"}); err == nil || !strings.Contains(err.Error(), "cert.pem") {
		t.Fatalf("with no certificate it gave %v", err)
	}
	first := h.certify()
	h.start(server.Options{})
	secure := h.server.SecureURL + "/v1/status"
	expect := func(client *http.Client, url string, want int) {
		t.Helper()
		if got := status(client, url, h.token); got != want {
			t.Errorf("%s gave %d, want %d", url, got, want)
		}
	}
	expect(first, secure, 200)
	expect(first, h.server.AgentURL+"/healthz", 200)
	expect(http.DefaultClient, strings.Replace(secure, "https", "http", 1), 400)
	expect(http.DefaultClient, h.url+"/v1/status", 200)
	second := h.certify()
	expect(first, secure, 0)
	expect(second, secure, 200)
	_ = h.home.Write("cert.pem", "half saved")
	expect(second, secure, 200)
}
