package config

import (
	"regexp"

	"behest/internal/kernel/operation"
)

// billing is what a vendor publishes of how it bills input.
type billing struct {
	// read, write and writeLong are the prices of cached tokens, as multiples of the price of input.
	read, write, writeLong string
	caching                operation.Caching
	toolPrompt             int64
	// host is that of the vendor's own server.
	host string
}

// OpenAI writes to its cache unasked. Anthropic adds instructions of some hundred tokens to a request with tools.
var billings = map[string]billing{
	"openai":    {read: "0.1", write: "1.25", writeLong: "2.5", caching: operation.ShortCaching, host: "api.openai.com"},
	"anthropic": {read: "0.1", write: "1.25", writeLong: "2", toolPrompt: 1000, host: "api.anthropic.com"},
}

// cachedReads is the price of a cached token for the models whose makers publish one. The first match counts.
var cachedReads = []struct {
	names *regexp.Regexp
	ratio string
}{
	{regexp.MustCompile(`(?i)gpt-4o|\bo1\b|\bo3-mini`), "0.5"},
	{regexp.MustCompile(`(?i)gpt-4\.1|\bo[34]\b`), "0.25"},
	{regexp.MustCompile(`(?i)gpt-[5-9]|claude|gemini`), "0.1"},
}

// billingOf gives the default prices of a model's cache. Another hosted provider's own model gets no discount,
// since a budget must not count less than the bill.
func billingOf(api, address, name string) billing {
	b := billings[api]
	for _, known := range cachedReads {
		if known.names.MatchString(name) {
			b.read = known.ratio
			return b
		}
	}
	if u := webURL(address); u != nil && u.Scheme == "https" && u.Hostname() != b.host {
		b.read = "1"
	}
	return b
}
