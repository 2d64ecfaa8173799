package config_test

import (
	"fmt"
	"strings"
	"testing"

	"behest/internal/load/config"
	"behest/internal/load/source"
)

func httpConfig(settings, operations string) (*config.Config, error) {
	text := fmt.Sprintf(`connectors: {api: {http: {url: "https://api.example", %s}, operations: {%s}}}`, settings, operations)
	return config.Load(source.File{Path: "/home/behest.yaml", Text: []byte(text)}, "")
}

func TestAnOperationTakesTheSettingsForRepliesThatItDoesNotGive(t *testing.T) {
	loaded, err := httpConfig(`fails_when: has(body.errors), response_headers: Link`,
		`"*": {response_headers: ETag}, check: {fails_when: false}, pay: {on_doubt: {keyed: {header: Idempotency-Key}}}`)
	if err != nil {
		t.Fatal(err)
	}
	for op, want := range map[string]string{
		"*":     "has(body.errors) [ETag] ",
		"check": "false [Link] ",
		"pay":   "has(body.errors) [Link] Idempotency-Key",
	} {
		route := loaded.Connectors["api"].HTTP.Routes[op]
		if got := fmt.Sprintf("%s %s %s", route.FailsWhen, route.ResponseHeaders, route.KeyHeader); got != want || route.Method != "" {
			t.Errorf("%s has %q and the method %q, want %q and none", op, got, route.Method, want)
		}
	}
}

func TestMistakesInSettingsForReplies(t *testing.T) {
	for operation, want := range map[string]string{
		`{fails_when: result.failed}`:          `there is no variable "result"`,
		`{fails_when: "has(headers.Warning)"}`: "write warning",
		`{fails_when: "'no'"}`:                 "must be true or false",
		`{headers: [If-Match]}`:                "needs a method and a path",
	} {
		if _, err := httpConfig("", "pay: "+operation); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", operation, err, want)
		}
	}
}
