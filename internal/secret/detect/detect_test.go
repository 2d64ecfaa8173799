package detect

import "testing"

func TestLiteral(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"Authorization", "Bearer k3Jq9ZxT7mWp2Lr8", "k3Jq9ZxT7mWp2Lr8"},
		{"apiKey", "k3Jq9ZxT7mWp2Lr8", "k3Jq9ZxT7mWp2Lr8"},
		{"AWS_SECRET_ACCESS_KEY", "/k3Jq9ZxT7mWp2Lr8/Vb5Nc1Hd6Fg4Sa0Ye", "/k3Jq9ZxT7mWp2Lr8/Vb5Nc1Hd6Fg4Sa0Ye"},
		{"REGION", "k3Jq9ZxT7mWp2Lr8", ""},
		{"TOKEN_FILE", "k3Jq9ZxT7mWp2Lr8", ""},
		{"api_key", "none", ""},
		{"api_key", "placeholderkey", ""},
		{"SECRET", "/etc/keys/service.pem", ""},
		{"AUTH", "https://login.example/oauth2", ""},
	} {
		if got := Literal(c.name, c.text); got != c.want {
			t.Errorf("Literal(%q, %q) = %q, want %q", c.name, c.text, got, c.want)
		}
	}
}
