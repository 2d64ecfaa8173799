package importer

import "strings"

// shortestLiteral keeps a placeholder, such as the key "none" of a local model, from being scrubbed wherever that word occurs.
const shortestLiteral = 12

// Literal gives the secret that a header or a variable holds in clear, without a scheme such as Bearer. It is empty if it seems to hold none.
func Literal(name, text string) string {
	secret := text[len(scheme.FindString(text)):]
	if !secretName(name) || len(secret) < shortestLiteral || weak(secret) || isPath(secret) || strings.Contains(secret, "://") {
		return ""
	}
	return secret
}
