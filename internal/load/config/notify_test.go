package config_test

import (
	"strings"
	"testing"

	"behest/internal/load/config"
	"behest/internal/load/source"
)

func receivers(text string) ([]*config.Receiver, error) {
	loaded, err := config.Load(source.File{Path: "/home/behest.yaml", Text: []byte(text)}, "")
	if err != nil {
		return nil, err
	}
	return loaded.Notify, nil
}

func TestAReceiverKeepsItsIdentityWhenAnotherIsRemoved(t *testing.T) {
	both, err := receivers(`notify: [{webhook: "https://a.example"}, {webhook: "https://b.example"}, {webhook: "https://b.example", after: 1h}]`)
	one, _ := receivers(`notify: {webhook: "https://b.example"}`)
	if err != nil || both[1].Name != "webhook-2" || one[0].Name != "webhook" || both[1].ID != one[0].ID || both[1].ID == both[2].ID || both[0].ID == both[1].ID {
		t.Fatalf("got %+v and %+v, %v", both, one, err)
	}
}

func TestMistakesInNotifyAndTelemetry(t *testing.T) {
	const hook = `notify: [{webhook: "https://a.example", `
	for text, want := range map[string]string{
		`notify: [{on: end}]`:                                              "give exactly one of webhook, slack, command",
		`notify: ["https://a.example"]`:                                    "must be a map",
		`notify: [{webhook: a.example}]`:                                   "an http or https URL",
		`notify: [{command: "mail -s hello"}]`:                             "must be a list",
		`notify: [{command: []}]`:                                          "a program and its arguments",
		`notify: [{command: [curl, "credential://x"]}]`:                    "pass it in env",
		hook + `on: [requests]}]`:                                          `"request"`,
		hook + `on: []}]`:                                                  "on is empty",
		hook + `on: end, remind: 1h}]`:                                     "remind does nothing",
		hook + `only: {op: bank}}]`:                                        "globs of them",
		hook + `timeout: 1h}]`:                                             "at most 5m",
		hook + `secret: whsec_hunter2}]`:                                   "secret must name a credential",
		hook + `name: slack}, {slack: "https://b.test"}]`:                  "two receivers are named",
		`telemetry: {metrics: {token: hunter2}}`:                           "token must name a credential",
		`telemetry: {traces: {endpoint: "http://a.test", sample: 10}}`:     "from 0 to 1",
		`telemetry: {traces: {endpoint: "http://a.test", protocol: grpc}}`: "protocol cannot be",
	} {
		if _, err := receivers(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
