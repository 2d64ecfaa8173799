package config

import (
	"regexp"
	"slices"
	"strings"

	"behest/internal/load/syntax"
)

var (
	// plainModel leaves out a list of names, which some gateways send to each of them.
	plainModel = regexp.MustCompile(`^[\w.@/:-]{1,200}$`)
	// searchingModel matches the names of models that reach the web with no tool in the request, and so with no permit for one.
	searchingModel = regexp.MustCompile(`(?i)search|:online|sonar`)
)

// Offers reports whether a client of the model endpoint may choose the model of this name.
func (m *Model) Offers(name string) bool {
	if !plainModel.MatchString(name) {
		return false
	}
	return slices.ContainsFunc(m.Choices, func(choice string) bool {
		start, open := strings.CutSuffix(choice, "*")
		if !open {
			return name == choice
		}
		return strings.HasPrefix(name, start) && !searchingModel.MatchString(name)
	})
}

func (r *reader) modelChoices(n *syntax.Node, m *Model) {
	for _, item := range r.Several(n) {
		choice := r.Text(item)
		if choice != "*" && !plainModel.MatchString(strings.TrimSuffix(choice, "*")) {
			r.Wrong(item, "a model's name, or the start of one and then *", `"claude-*"`)
		}
		m.Choices = append(m.Choices, choice)
	}
	if m.Choices != nil && m.Price.Unit != "" {
		r.Fail(n, "give each priced model a connector of its own, and clients choose among those that a task permits",
			"a price is that of one model, so it cannot go with choices")
	}
}

// checkChoices refuses choices that could reach, with no charge, a model that has a price on the same account.
// A provider knows a model by several names, so any choice that ends in * could.
func (r *reader) checkChoices(connector *syntax.Node, all []*syntax.Node) {
	m := r.config.Connectors[connector.Name].Model
	if m == nil {
		return
	}
	open := slices.ContainsFunc(m.Choices, func(choice string) bool { return strings.HasSuffix(choice, "*") })
	for _, other := range all {
		priced := r.config.Connectors[other.Name].Model
		if priced == nil || priced == m || priced.Price.Unit == "" || priced.Address() != m.Address() || priced.Key != m.Key {
			continue
		}
		if open || m.Offers(priced.Name) {
			r.Fail(connector.Get("model").Get("choices"), "list other models by their whole names, or remove choices",
				"these choices could reach the model of %s without its price", other.Name)
		}
	}
}

// Address is the API's base with no final slash, whether or not it is written.
func (m *Model) Address() string {
	if m.URL == "" {
		return "https://" + billings[m.API].host + "/v1"
	}
	return strings.TrimRight(m.URL, "/")
}
