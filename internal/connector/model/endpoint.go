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

func (c *Connector) resolve(ctx context.Context) (endpoint, error) {
	base, err := c.resolveSetting(ctx, "url", c.options.BaseURL())
	if err != nil {
		return endpoint{}, err
	}
	key, err := c.resolveSetting(ctx, "key", c.options.Key)
	if err != nil {
		return endpoint{}, err
	}
	private := []string{base, key}
	header := c.api.header(key)
	header.Set("Content-Type", "application/json")
	header.Set("User-Agent", exchange.UserAgent)
	for name, setting := range c.options.Headers {
		text, err := c.resolveSetting(ctx, "header "+name, setting)
		if err != nil {
			return endpoint{}, err
		}
		header.Set(name, text)
		_, token, _ := strings.Cut(text, " ")
		private = append(private, text, token)
	}
	u, err := url.Parse(base)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return endpoint{}, errURL
	}
	private = append(private, u.Host, u.Hostname(), u.RawQuery)
	return endpoint{base: u, header: header, private: private}, nil
}

// resolveSetting fills in the credentials of one setting, which an error calls what.
func (c *Connector) resolveSetting(ctx context.Context, what, setting string) (string, error) {
	if setting != "" && c.options.Resolve != nil {
		resolved, err := c.options.Resolve(ctx, setting)
		if err != nil {
			return "", fmt.Errorf("the model's %s: %w", what, err)
		}
		setting = resolved
	}
	if !httpguts.ValidHeaderFieldValue(setting) {
		return "", fmt.Errorf("the model's %s holds a line break or another control character; set it again", what)
	}
	return setting, nil
}

func (to endpoint) url(format string) string { return to.base.JoinPath(format).String() }

// isOpenAI reports whether the server is OpenAI's own, in any of its regions.
func (to endpoint) isOpenAI() bool {
	return strings.HasSuffix("."+strings.ToLower(to.base.Hostname()), ".api.openai.com")
}

// hide removes the settings from a message by the provider. One of a few
// characters is left, since ordinary words would match it.
func (to endpoint) hide(message string) string {
	longestFirst := func(a, b string) int { return len(b) - len(a) }
	for _, text := range slices.SortedFunc(slices.Values(to.private), longestFirst) {
		if len(text) > 4 {
			message = strings.ReplaceAll(message, text, "[hidden]")
		}
	}
	return message
}
