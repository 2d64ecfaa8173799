package exchange

import (
	"cmp"
	"mime"
	"net/http"

	"behest/internal/kernel/operation"
)

// Attachment is a reply's body as content. It has the name that the reply gives it, or else the path that was asked for.
func Attachment(resp *http.Response, data []byte, path string) *operation.Attachment {
	_, params, _ := mime.ParseMediaType(resp.Header.Get("Content-Disposition"))
	return &operation.Attachment{Data: data, Type: MediaOf(resp).Type, Name: cmp.Or(params["filename"], path)}
}
