package wire

import (
	"mime"
	"strconv"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// BytesPath is where an agent or a program gets the content of a bytes value, whose digest follows it.
const BytesPath = MCPPath + "/bytes/"

// BytesPageSize is the most that one list of bytes values holds.
const BytesPageSize = 1000

// ReceivedBytes is a bytes value, with where its tree first got it.
type ReceivedBytes struct {
	Value  value.Bytes `json:"value"`
	Entry  int64       `json:"entry"`
	Run    string      `json:"run"`
	Step   string      `json:"step,omitempty"`
	Effect string      `json:"effect,omitempty"`
}

// SetDownloadHeaders has a browser save a content, and never show or run it: an outsider chose it and its type.
func SetDownloadHeaders(set func(name, text string), b value.Bytes) {
	set("Content-Type", operation.UnknownType)
	set("Content-Length", strconv.Itoa(b.Size))
	set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": b.Name}))
	set("Content-Security-Policy", "default-src 'none'; sandbox")
	set("X-Content-Type-Options", "nosniff")
	set("Cache-Control", "no-store")
}
