package config_test

import (
	"strings"
	"testing"

	"behest/internal/load/config"
	"behest/internal/load/loadtest"
)

// modelWith puts its argument on line 2.
func modelWith(api, text string) string {
	return "connectors: {llm: {model: {api: " + api + ", name: m,\n  " + text + "}}}"
}

// besidePriced is modelWith in a file where the model "big" has a price.
func besidePriced(text string) string {
	return "connectors: {dear: {model: {api: openai, name: big, price: {input: 1, output: 1, unit: USD}}}, llm: {model: {api: openai, name: m,\n  " +
		text + "}}}"
}

func TestWhichModelsAConnectorOffers(t *testing.T) {
	loaded := loadtest.Must(config.Load(loadtest.File(besidePriced("key: 'credential://own', choices: ['gpt-*', o4-deep-research]")), "/home/ada"))
	for name, want := range map[string]bool{
		"gpt-5.2": true, "o4-deep-research": true, "gpt-" + strings.Repeat("x", 196): true, "gpt-" + strings.Repeat("x", 197): false,
		"o4": false, "": false, "gpt-5-Search-api": false, "gpt-5:online": false, "gpt-5,gpt-6": false,
	} {
		if got := loaded.Connectors["llm"].Model.Offers(name); got != want {
			t.Errorf("%q is offered: %t", name, got)
		}
	}
}

func TestWrongModels(t *testing.T) {
	for _, m := range []loadtest.Mistake{
		{modelWith("openai", "body: {n: 4}"), 2, "multiplies the output", "remove it"},
		{modelWith("openai", "body: {options: {num_predict: -1}}"), 2, "options.num_predict", "remove it"},
		{modelWith("openai", "body: {Model: dear}"), 2, "Behest sets or checks it", "remove it"},
		{modelWith("openai", "body: {token: 'credential://x'}"), 2, "cannot hold a credential", "headers"},
		{modelWith("openai", "allow: [n_predict]"), 2, "length of the output", "remove it"},
		{modelWith("openai", "allow: [previous_response_id]"), 2, "keep the conversation", "remove it"},
		{modelWith("openai", "allow: [serviceTier]"), 2, "changes the price", "body"},
		{modelWith("anthropic", "allow: [speed]"), 2, "changes the price", "body"},
		{modelWith("openai", "choices: [big], price: {input: 1, output: 1, unit: USD}"), 2, "cannot go with choices", "connector of its own"},
		{modelWith("openai", "choices: ['*-mini']"), 2, "the start of one", "claude-*"},
		{besidePriced("choices: ['gpt-*']"), 2, "model of dear without its price", "whole names"},
		{besidePriced("choices: [big], url: 'https://api.openai.com/v1/'"), 2, "model of dear without its price", "whole names"},
		{modelWith("anthropic", "format: responses"), 2, "only api: openai", "remove it"},
		{modelWith("openai", "advisor: {name: big}"), 2, "only api: anthropic", "remove it"},
		{modelWith("anthropic", "advisor: {name: big}, price: {input: 1, output: 1, unit: USD}"), 2, "needs a price in USD", "add price"},
		{modelWith("anthropic", "price: {input: 1, output: 1, unit: USD, cache_read: -1}"), 2, "price of a million tokens", "2.50"},
	} {
		_, err := config.Load(loadtest.File(m.Text), "/home/ada")
		loadtest.Told(t, m, err)
	}
}

func TestACachedTokenIsNeverCheaperByDefaultThanItsProviderSays(t *testing.T) {
	for settings, want := range map[string]string{
		"api: openai, name: gpt-5.2":                                        "0.8",
		"api: openai, name: gpt-4o-mini":                                    "4",
		"api: openai, name: o3-mini":                                        "4",
		"api: openai, name: o3":                                             "2",
		"api: openai, name: openai/gpt-4.1, url: 'https://gateway.example'": "2",
		"api: openai, name: other, url: 'https://provider.example'":         "8",
		"api: openai, name: other, url: 'http://127.0.0.1:8080'":            "0.8",
		"api: anthropic, name: claude-x, url: 'https://gateway.example'":    "0.8",
		"api: anthropic, name: other, url: 'https://provider.example'":      "8",
	} {
		loaded := loadtest.Must(config.Load(loadtest.File("connectors: {llm: {model: {"+settings+", price: {input: 8, output: 1, unit: USD}}}}"), "/home/ada"))
		if got := loaded.Connectors["llm"].Model.Price.Cache.Read.String(); got != want {
			t.Errorf("with %s, a million cached tokens cost %s, want %s", settings, got, want)
		}
	}
}
