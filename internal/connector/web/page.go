package web

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/net/html/charset"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

const maxPage = 4 << 20

var textual = regexp.MustCompile(`^text/|[/+](json|xml|yaml)$|^application/(x-)?(javascript|ndjson|yaml|toml)$`)

// page makes a result of a reply. A status of 400 or more is given even if its body cannot be read.
func page(target *url.URL, resp *http.Response) (operation.Result, error) {
	kind, params, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	text, err := read(resp, kind, params["charset"])
	failed := resp.StatusCode >= http.StatusBadRequest
	if err != nil && !failed {
		return operation.Result{}, err
	}
	return operation.Result{IsError: failed, Structured: map[string]any{
		"url":          strings.ToValidUTF8(target.String(), "\uFFFD"),
		"status":       value.Int(int64(resp.StatusCode)).Number(),
		"content_type": kind,
		"text":         text,
	}}, nil
}

func read(resp *http.Response, kind, label string) (string, error) {
	if resp.ContentLength == 0 {
		return "", nil
	}
	if !textual.MatchString(kind) {
		return "", fmt.Errorf("%w: its type is %.100s, which is not text; look for a text version", connector.ErrUnreadable, cmp.Or(kind, "not given"))
	}
	data, err := exchange.Read(resp, maxPage)
	if err != nil {
		return "", err
	}
	decoded, err := charset.NewReaderLabel(cmp.Or(label, "utf-8"), bytes.NewReader(data))
	if err != nil {
		return "", fmt.Errorf("%w: its charset %.40q is unknown", connector.ErrUnreadable, label)
	}
	data, err = io.ReadAll(decoded)
	return string(data), err
}
