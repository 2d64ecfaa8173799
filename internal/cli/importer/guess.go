package importer

import (
	"regexp"

	"behest/internal/secret/detect"
)

var (
	toggle      = regexp.MustCompile(`(?i)^(true|false|yes|no|on|off|none|null|auto|oauth2?|basic|bearer|[01])$`)
	drive       = regexp.MustCompile(`^[A-Za-z]:[\\/]`)
	imageDigest = regexp.MustCompile(`^[\w./:-]+@sha256:[0-9a-f]{64}$`)
	harmless    = regexp.MustCompile(`^([\pL\pN\s_.,:;/\\@*=+(){}\[\]"'-]*|[a-z][a-z0-9+.-]*://\S*)$`)

	// wholeToken is a text that may be one secret and nothing else; innerToken finds those within another.
	wholeToken = regexp.MustCompile(`^[\w+/][\w+/.~:-]*=*$`)
	innerToken = regexp.MustCompile(`eyJ[\w-]+\.[\w.-]+|[\w+-]{12,}`)
)

// ordinary reports whether a text with nothing random in it is a path, a URL, or words and numbers.
func ordinary(text string) bool {
	return len(text) < minSecret || detect.IsPath(text) || harmless.MatchString(text)
}

// weak reports whether a secret could occur in a result by chance. A placeholder may stand for anything, so it is not weak.
func weak(secret string) bool { return !placeholder.MatchString(secret) && detect.Weak(secret) }
