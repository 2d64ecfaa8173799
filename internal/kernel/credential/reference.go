// Package credential knows how credentials appear in text: as credential://NAME in a setting,
// and as an echo in what an upstream sends back. It stores none. Start at [Fill] or [Scrubber].
package credential

import (
	"fmt"
	"regexp"
)

var reference = regexp.MustCompile(`credential://([A-Za-z0-9_-]+)`)

// Named lists the credentials that some settings refer to.
func Named(settings ...string) []string {
	var names []string
	for _, setting := range settings {
		for _, match := range reference.FindAllStringSubmatch(setting, -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// Fill replaces each credential://NAME in a setting with its secret.
func Fill(setting string, secrets map[string]string) (string, error) {
	for _, name := range Named(setting) {
		if _, set := secrets[name]; !set {
			return "", fmt.Errorf("the credential %s is not set; run `behest credential set %[1]s`", name)
		}
	}
	return reference.ReplaceAllStringFunc(setting, func(ref string) string { return secrets[Named(ref)[0]] }), nil
}

// Mark is what stands in a text in the place of the credential of that name.
func Mark(name string) string { return "[secret " + name + "]" }

// LiteralMark stands in the place of a secret that was written in the operator's file.
const LiteralMark = "[secret in behest.yaml]"
