package load

import (
	"slices"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// Model is a model behind an OpenAI-compatible or an Anthropic API.
type Model struct {
	API, URL, Name, Key string
	Headers             map[string]string
	Price               operation.Price
}

// Price is nil unless the connector is a model.
func (c *Connector) Price() *operation.Price {
	if c.Model == nil {
		return nil
	}
	return &c.Model.Price
}

func (g *grants) model(n *node) *Model {
	if !g.object(n, "api!", "name!", "url", "key", "headers", "price") {
		return nil
	}
	m := &Model{API: g.choice(n.get("api"), "openai", "anthropic"), URL: g.address(n.get("url")), Name: g.text(n.get("name")),
		Key: g.text(n.get("key")), Headers: g.settings(n.get("headers"))}
	if price := n.get("price"); g.object(price, "input!", "output!", "unit!") {
		amount := func(n *node) (d value.Decimal) {
			var err error
			if n != nil {
				d, err = operation.Amount(n.v)
			}
			if err != nil {
				g.wrong(n, "the price of a million tokens", "2.50")
			}
			return d
		}
		m.Price = operation.Price{Input: amount(price.get("input")), Output: amount(price.get("output")), Unit: g.text(price.get("unit"))}
		if slices.Contains(operation.BuiltInMeters, m.Price.Unit) {
			g.fail(price, "choose another unit", "a price cannot charge the built-in meter %s", m.Price.Unit)
		}
	}
	return m
}
