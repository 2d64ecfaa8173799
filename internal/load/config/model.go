package config

import (
	"slices"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/load/syntax"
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
	// Choices are the other models that a client of the model endpoint may name. One that ends in * is the start of a name.
	Choices []string `json:",omitempty"`
}

// Price is nil unless the connector is a model.
func (c *Connector) Price() *operation.Price {
	if c.Model == nil {
		return nil
	}
	return &c.Model.Price
}

var cacheKeys = []string{"cache_read", "cache_write", "cache_write_1h"}

func (r *reader) model(n *syntax.Node) *Model {
	if !r.Object(n, "api!", "name!", "url", "key", "headers", "price", "format", "body", "allow", "advisor", "choices") {
		return nil
	}
	m := &Model{
		API:     r.Choice(n.Get("api"), "openai", "anthropic"),
		URL:     r.address(n.Get("url")),
		Name:    r.Text(n.Get("name")),
		Key:     r.Text(n.Get("key")),
		Headers: r.settings(n.Get("headers")),
		Format:  r.Choice(n.Get("format"), "chat", "responses"),
	}
	if m.Format != "" && m.API == "anthropic" {
		r.Fail(n.Get("format"), "remove it", "only api: openai has a choice of format")
	}
	vendor := billingOf(m.API, m.URL, m.Name)
	if price := n.Get("price"); r.Object(price, append([]string{"input!", "output!", "unit!"}, cacheKeys...)...) {
		m.Price = r.tokenPrices(price, vendor)
		m.Price.Unit = r.Text(price.Get("unit"))
		if slices.Contains(operation.BuiltInMeters, m.Price.Unit) {
			r.Fail(price, "choose another unit", "a price cannot charge the built-in meter %s", m.Price.Unit)
		}
	}
	m.Price.Caching = vendor.caching
	m.Price.ToolPrompt = vendor.toolPrompt
	r.modelBody(n.Get("body"), m)
	r.modelAllow(n.Get("allow"), m)
	r.modelAdvisor(n.Get("advisor"), m)
	r.modelChoices(n.Get("choices"), m)
	return m
}

func (r *reader) tokenPrices(n *syntax.Node, vendor billing) operation.Price {
	input := r.tokenPrice(n.Get("input"))
	cached := func(key, ratio string) value.Decimal {
		if n.Has(key) {
			return r.tokenPrice(n.Get(key))
		}
		multiple, _ := value.ParseDecimal(ratio)
		price, err := input.Mul(multiple)
		if err != nil {
			r.Fail(n, "give it", "%s cannot be worked out from input: %v", key, err)
		}
		return price.Reduced()
	}
	return operation.Price{
		Input:  input,
		Output: r.tokenPrice(n.Get("output")),
		Cache: &operation.CachePrice{
			Read:      cached("cache_read", vendor.read),
			Write:     cached("cache_write", vendor.write),
			WriteLong: cached("cache_write_1h", vendor.writeLong),
		},
	}
}

func (r *reader) tokenPrice(n *syntax.Node) value.Decimal {
	if n == nil {
		return value.Decimal{}
	}
	price, err := operation.Amount(n.Value)
	if err != nil {
		r.Wrong(n, "the price of a million tokens", "2.50")
	}
	return price
}

func (r *reader) modelBody(n *syntax.Node, m *Model) {
	fields := r.Pairs(n)
	if len(fields) == 0 {
		return
	}
	for _, field := range fields {
		if name, reason := operation.Governed(field.Name, field.Value); reason != "" {
			r.Fail(field, "remove it", "body cannot set %s, since %s", name, reason)
		}
	}
	m.Body = string(n.Order().Encode(n.Value))
	if holdsCredential(m.Body) {
		r.Fail(n, "send it as key, or in headers", "body cannot hold a credential")
	}
	m.Price.Added = int64(len(m.Body))
	m.Price.Caching = max(m.Price.Caching, operation.CachingAsked(n.Value))
}

func (r *reader) modelAllow(n *syntax.Node, m *Model) {
	for _, item := range r.Several(n) {
		name := r.Text(item)
		if _, reason := operation.Governed(name, nil); reason != "" {
			r.Fail(item, "remove it", "allow cannot admit %s, since %s", name, reason)
		}
		if _, reason := operation.Priced(name, nil); reason != "" {
			r.Fail(item, "set it in body, and give the price that goes with it", "allow cannot admit %s, since %s", name, reason)
		}
		m.Allow = append(m.Allow, name)
	}
}

func (r *reader) modelAdvisor(n *syntax.Node, m *Model) {
	if !r.Object(n, "name!", "price") {
		return
	}
	m.Advisor = r.Text(n.Get("name"))
	price := n.Get("price")
	switch {
	case m.API == "openai":
		r.Fail(n, "remove it", "only api: anthropic has an advisor")
	case price == nil && m.Price.Unit != "":
		r.Fail(n, "add price: {input: 5, output: 25}", "the advisor needs a price in %s, as the model has", m.Price.Unit)
	case price != nil && m.Price.Unit == "":
		r.Fail(price, "give the model a price too", "the advisor's price is in the unit of the model's, which has none")
	case r.Object(price, append([]string{"input!", "output!"}, cacheKeys...)...):
		m.Price.Advisor = new(r.tokenPrices(price, billingOf(m.API, m.URL, r.Text(n.Get("name")))))
	}
}
