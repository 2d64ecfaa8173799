package model

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"behest/internal/connector/exchange"
)

var errURL = errors.New("the model's url is not an http or https URL; correct it in behest.yaml")

// endpoint is the options of one call, with their credentials filled in.
type endpoint struct {
	base   *url.URL
	header http.Header
	// private holds what no message may quote.
	private []string
}

func (c *Connector) resolve(ctx context.Context) (to endpoint, err error) {
	fill := func(what, setting string) string {
		if err == nil && setting != "" && c.options.Resolve != nil {
			if setting, err = c.options.Resolve(ctx, setting); err != nil {
				err = fmt.Errorf("the model's %s: %w", what, err)
			}
		}
		if err == nil && !httpguts.ValidHeaderFieldValue(setting) {
			err = fmt.Errorf("the model's %s holds a line break or another control character; set it again", what)
		}
		to.private = append(to.private, setting)
		return setting
	}
	base := fill("url", c.options.BaseURL())
	to.header = c.api.header(fill("key", c.options.Key))
	to.header.Set("Content-Type", "application/json")
	to.header.Set("User-Agent", exchange.UserAgent)
	for name, setting := range c.options.Headers {
		text := fill("header "+name, setting)
		to.header.Set(name, text)
		_, token, _ := strings.Cut(text, " ")
		to.private = append(to.private, token)
	}
	if err != nil {
		return to, err
	}
	u, err := url.Parse(base)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return to, errURL
	}
	to.base = u
	to.private = append(to.private, u.Host, u.Hostname(), u.RawQuery)
	return to, nil
}

func (to endpoint) url(format string) string { return to.base.JoinPath(format).String() }

// isOpenAI reports whether the server is OpenAI's own, in any of its regions.
func (to endpoint) isOpenAI() bool {
	return strings.HasSuffix("."+strings.ToLower(to.base.Hostname()), ".api.openai.com")
}

// hide removes the settings from a message by the provider. One of a few
// characters is left, since ordinary words would match it.
func (to endpoint) hide(message string) string {
	for _, text := range slices.SortedFunc(slices.Values(to.private), func(a, b string) int { return len(b) - len(a) }) {
		if len(text) > 4 {
			message = strings.ReplaceAll(message, text, "[hidden]")
		}
	}
	return message
}
