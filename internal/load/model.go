package load

import (
	"slices"
	"strings"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// Model is a model behind an OpenAI-compatible or an Anthropic API.
type Model struct {
	API, URL, Name, Key string
	Headers             map[string]string
	Price               operation.Price

	// Format is the one that model Acts use with api: openai, if the operator has chosen: chat or responses.
	Format string `json:",omitempty"`
	// Body is a JSON object of fields to add to each request, in the order in which they were written.
	Body string `json:",omitempty"`
	// Allow names further fields that a client of the model endpoint may send.
	Allow []string `json:",omitempty"`
	// Advisor is the name of the model that this one may consult, if that is another.
	Advisor string `json:",omitempty"`
}

// Price is nil unless the connector is a model.
func (c *Connector) Price() *operation.Price {
	if c.Model == nil {
		return nil
	}
	return &c.Model.Price
}

var cacheKeys = []string{"cache_read", "cache_write", "cache_write_1h"}

func (g *grants) model(n *node) *Model {
	if !g.object(n, "api!", "name!", "url", "key", "headers", "price", "format", "body", "allow", "advisor") {
		return nil
	}
	m := &Model{API: g.choice(n.get("api"), "openai", "anthropic"), URL: g.address(n.get("url")), Name: g.text(n.get("name")),
		Key: g.text(n.get("key")), Headers: g.settings(n.get("headers")), Format: g.choice(n.get("format"), "chat", "responses")}
	if m.Format != "" && m.API == "anthropic" {
		g.fail(n.get("format"), "remove it", "only api: openai has a choice of format")
	}
	vendor := billingOf(m.API, m.URL, m.Name)
	if price := n.get("price"); g.object(price, append([]string{"input!", "output!", "unit!"}, cacheKeys...)...) {
		m.Price = g.tokenPrices(price, vendor)
		m.Price.Unit = g.text(price.get("unit"))
		if slices.Contains(operation.BuiltInMeters, m.Price.Unit) {
			g.fail(price, "choose another unit", "a price cannot charge the built-in meter %s", m.Price.Unit)
		}
	}
	m.Price.Caching = vendor.caching
	m.Price.ToolPrompt = vendor.toolPrompt
	g.modelBody(n.get("body"), m)
	g.modelAllow(n.get("allow"), m)
	g.modelAdvisor(n.get("advisor"), m)
	return m
}

func (g *grants) tokenPrices(n *node, vendor billing) operation.Price {
	input := g.tokenPrice(n.get("input"))
	cached := func(key, ratio string) value.Decimal {
		if n.get(key) != nil {
			return g.tokenPrice(n.get(key))
		}
		multiple, _ := value.ParseDecimal(ratio)
		price, err := input.Mul(multiple)
		if err != nil {
			g.fail(n, "give it", "%s cannot be worked out from input: %v", key, err)
		}
		return price.Reduced()
	}
	return operation.Price{Input: input, Output: g.tokenPrice(n.get("output")), Cache: &operation.CachePrice{
		Read: cached("cache_read", vendor.read), Write: cached("cache_write", vendor.write), WriteLong: cached("cache_write_1h", vendor.writeLong)}}
}

func (g *grants) tokenPrice(n *node) value.Decimal {
	if n == nil {
		return value.Decimal{}
	}
	price, err := operation.Amount(n.v)
	if err != nil {
		g.wrong(n, "the price of a million tokens", "2.50")
	}
	return price
}

func (g *grants) modelBody(n *node, m *Model) {
	fields := g.pairs(n)
	if len(fields) == 0 {
		return
	}
	for _, field := range fields {
		if name, reason := operation.Governed(field.name, field.v); reason != "" {
			g.fail(field, "remove it", "body cannot set %s, since %s", name, reason)
		}
	}
	m.Body = string(orderOf(n).Encode(n.v))
	if strings.Contains(m.Body, "credential://") {
		g.fail(n, "send it as key, or in headers", "body cannot hold a credential")
	}
	m.Price.Added = int64(len(m.Body))
	m.Price.Caching = max(m.Price.Caching, operation.CachingAsked(n.v))
}

func (g *grants) modelAllow(n *node, m *Model) {
	for _, item := range g.several(n) {
		name := g.text(item)
		if _, reason := operation.Governed(name, nil); reason != "" {
			g.fail(item, "remove it", "allow cannot admit %s, since %s", name, reason)
		}
		if _, reason := operation.Priced(name, nil); reason != "" {
			g.fail(item, "set it in body, and give the price that goes with it", "allow cannot admit %s, since %s", name, reason)
		}
		m.Allow = append(m.Allow, name)
	}
}

func (g *grants) modelAdvisor(n *node, m *Model) {
	if !g.object(n, "name!", "price") {
		return
	}
	m.Advisor = g.text(n.get("name"))
	price := n.get("price")
	switch {
	case m.API == "openai":
		g.fail(n, "remove it", "only api: anthropic has an advisor")
	case price == nil && m.Price.Unit != "":
		g.fail(n, "add price: {input: 5, output: 25}", "the advisor needs a price in %s, as the model has", m.Price.Unit)
	case price != nil && m.Price.Unit == "":
		g.fail(price, "give the model a price too", "the advisor's price is in the unit of the model's, which has none")
	case g.object(price, append([]string{"input!", "output!"}, cacheKeys...)...):
		m.Price.Advisor = new(g.tokenPrices(price, billingOf(m.API, m.URL, g.text(n.get("name")))))
	}
}
