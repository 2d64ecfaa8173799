//go:build real

package scenario

import (
	"net/http"
	"net/url"
	"testing"
)

func TestRealProviderLogsAPersonInToTheConsole(t *testing.T) {
	d := newDiary(t)
	d.configure(`console: {oidc: {issuer: "` + d.issuer + `", client_id: behest, client_secret: "credential://client", claim: preferred_username, people: {test-user@127.0.0.1: deputy}}}`)
	d.person("deputy", "owner")
	d.restart()
	v := d.stranger()
	form := v.get("/console/login/oidc")
	v.send(http.MethodPost, d.issuer+"/login/username", url.Values{"id": {form.address.Query().Get("authRequestID")}, "username": {"test-user@127.0.0.1"}, "password": {"verysecure"}}).
		is(200, "Inbox", "deputy")
}
