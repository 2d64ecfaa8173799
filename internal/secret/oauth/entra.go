package oauth

import (
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// isEntra knows Microsoft Entra ID by the path of its token endpoint, since its host differs from cloud to cloud.
func isEntra(server oauthex.AuthServerMeta) bool {
	endpoint, err := url.Parse(server.TokenEndpoint)
	return err == nil && strings.HasSuffix(endpoint.Path, "/oauth2/v2.0/token")
}

// isEntraAlias reports whether metadata is Entra ID's answer for an issuer that names its tenant by a domain,
// or as "common" or "organizations". The answer has the tenant's id in that place, or "{tenantid}".
func isEntraAlias(server oauthex.AuthServerMeta, asked *url.URL) bool {
	published, err := url.Parse(server.Issuer)
	if err != nil || !isEntra(server) {
		return false
	}
	return sameOrigin(published, asked) && strings.HasSuffix(published.Path, "/v2.0")
}

// isEntraTenant reports whether an issuer is one of the tenants that Entra ID's shared metadata stands for.
func isEntraTenant(server oauthex.AuthServerMeta, issuer string) bool {
	before, after, shared := strings.Cut(server.Issuer, "/{tenantid}/")
	return shared && isEntra(server) && strings.HasPrefix(issuer, before+"/") && strings.HasSuffix(issuer, "/"+after)
}
