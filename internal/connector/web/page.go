package web

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

const (
	maxPage    = 4 << 20
	fixNotText = "look for a text version"
)

// page makes a result of a reply. A status of 400 or more is given even if its body cannot be read.
func page(call connector.Call, target *url.URL, resp *http.Response) (operation.Result, error) {
	media := exchange.MediaOf(resp)
	failed := resp.StatusCode >= http.StatusBadRequest
	fields := map[string]any{
		"url":          strings.ToValidUTF8(target.String(), "\uFFFD"),
		"status":       value.Int(int64(resp.StatusCode)).Number(),
		"content_type": media.Type,
	}
	if !media.IsText() && !failed && resp.ContentLength != 0 {
		data, err := exchange.Read(call, resp, operation.MaxBytes)
		if err != nil {
			return operation.Result{}, err
		}
		return operation.Result{Structured: fields, Attachment: exchange.Attachment(resp, data, target.Path)}, nil
	}
	text, exact, err := read(call, resp, media)
	if err != nil && !failed {
		return operation.Result{}, err
	}
	fields["text"] = strings.ToValidUTF8(string(text), "\uFFFD")
	if err == nil && !exact {
		fields["inexact"] = "some of the page's bytes are no text in its charset, and are shown as U+FFFD"
	}
	return operation.Result{IsError: failed, Structured: fields}, nil
}

func read(call connector.Call, resp *http.Response, media exchange.Media) (text []byte, exact bool, err error) {
	if resp.ContentLength == 0 || !media.IsText() {
		return nil, true, nil
	}
	data, err := exchange.Read(call, resp, maxPage)
	if err != nil {
		return nil, false, err
	}
	// HTML may declare its charset in a meta element. The library looks only at a page's beginning,
	// and would take UTF-8 that begins in ASCII for Windows-1252.
	if media.Type == "text/html" && media.Charset == "" && !utf8.Valid(data) {
		_, media.Charset, _ = charset.DetermineEncoding(data, media.Type)
	}
	text, exact = media.Decode(data)
	if !exact && bytes.IndexByte(text, 0) >= 0 {
		return nil, false, &connector.Unreadable{Why: fmt.Sprintf("it is marked as %.100s, and is binary", media.Type), Fix: fixNotText}
	}
	return text, exact, nil
}
