//go:build model

package model

import (
	"os"
	"strings"
	"testing"

	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
)

func TestRealModel(t *testing.T) {
	url := os.Getenv("BEHEST_TEST_MODEL_URL")
	if url == "" {
		t.Fatal("BEHEST_TEST_MODEL_URL is not set; run scripts/test-model")
	}
	c := New(Options{API: "openai", URL: url, Name: "local"})

	const source = `{"type": "object", "required": ["city", "capital"],
		"properties": {"city": {"type": "string", "enum": ["Paris", "Rome"]}, "capital": {"type": "boolean"}}}`
	var want schema.Schema
	if err := want.UnmarshalJSON([]byte(source)); err != nil {
		t.Fatal(err)
	}
	result, err := ask(t, c, `{"system": "Answer in JSON.", "schema": `+source+`, "max_tokens": 100,
		"messages": [{"role": "user", "content": "Which city has the Louvre, and is it a capital?"}]}`)
	var got struct {
		Text, Model string
		Usage       struct{ Input, Output int }
	}
	if err != nil || result.IsError || value.Decode([]byte(value.Text(result.Structured)), &got) != nil {
		t.Fatalf("%s, %v", value.Text(result), err)
	}
	if output, err := value.Parse([]byte(got.Text)); err != nil || want.Check(output) != nil {
		t.Errorf("%q does not fit the schema", got.Text)
	}
	if got.Model == "" || got.Usage.Input < 10 || got.Usage.Output < 5 {
		t.Errorf("the model or its usage is missing: %+v", got)
	}

	result, err = ask(t, c, `{"messages": [{"role": "user", "content": "Tell a long story about the sea."}], "max_tokens": 4}`)
	if err != nil || !result.IsError || !strings.Contains(result.Text(), "truncated") || !strings.HasSuffix(value.Text(result.Structured), `"output":4}}`) {
		t.Errorf("with max_tokens 4: %s, %v", value.Text(result), err)
	}
}
