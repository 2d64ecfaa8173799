package oauth

import "testing"

func TestWhereAnUpstreamMaySendALogin(t *testing.T) {
	const chosen, ifPublic, refused = "chosen", "only if it resolves to public addresses", "refused"
	public, local := Upstream{URL: "https://tools.example/mcp"}, Upstream{URL: "http://127.0.0.1:8000/mcp"}
	pinned := Upstream{URL: public.URL, Issuer: "https://login.corp.example/realm"}
	for _, c := range []struct {
		upstream      Upstream
		address, want string
	}{
		{public, "https://TOOLS.example:443/token", chosen},
		{public, "https://tools.example:8443/token", ifPublic},
		{public, "https://login.example/token", ifPublic},
		{public, "https://tools.example@login.example/token", ifPublic},
		{public, "http://tools.example/token", refused},
		{public, "http://127.0.0.1:7420/v1/stop", refused},
		{public, "https://LocalHost/token", refused},
		{public, "https://[::1]/token", refused},
		{public, "https://[::ffff:10.0.0.1]/token", refused},
		{public, "https://192.168.1.1/token", refused},
		{public, "https://169.254.0.1/token", refused},
		{public, "https://[fd00::1]/token", refused},
		{public, "https://0.0.0.0/token", refused},
		{public, "file:///etc/passwd", refused},
		{public, "/token", refused},
		{pinned, "https://login.corp.example/token", chosen},
		{pinned, "https://other.corp.example/token", ifPublic},
		{local, "http://localhost:9000/token", chosen},
		{local, "https://login.example/token", ifPublic},
		{local, "http://login.example/token", refused},
		{local, "https://10.0.0.1/token", refused},
	} {
		got := refused
		if direct, err := c.upstream.admit(c.address); err == nil {
			got = map[bool]string{true: chosen, false: ifPublic}[direct]
		}
		if got != c.want {
			t.Errorf("from %s, %s is %s, want %s", c.upstream.URL, c.address, got, c.want)
		}
	}
}
