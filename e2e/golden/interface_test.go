// Package golden_test holds what users and their stored data depend on to the files in testdata: the OpenAPI document,
// each command's help, the stored forms, the tables and the strings that key data. Those files change only by addition.
//
//	go test ./e2e/golden            # compare
//	go test ./e2e/golden -update    # rewrite
//
// A stored type that is not exported is checked by TestStoredForms in its own package.
package golden_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"behest/internal/cli"
	"behest/internal/door/api"
	"behest/internal/golden"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOpenAPIDocument(t *testing.T) {
	mux := http.NewServeMux()
	api.Register(mux, &api.Parts{})
	reply := httptest.NewRecorder()
	mux.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/openapi.json", nil))
	var document bytes.Buffer
	must(t, json.Indent(&document, bytes.TrimSpace(reply.Body.Bytes()), "", " "))
	golden.Check(t, "openapi.json", document.String()+"\n")
}

func TestHelpOfEveryCommand(t *testing.T) {
	golden.Check(t, "help.txt", helpFrom(t))
}

// listedCommand matches a line of help that lists a command.
var listedCommand = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) +[A-Z]`)

// helpFrom gives the help of a command, and of every command that it lists.
func helpFrom(t *testing.T, command ...string) string {
	args := slices.Concat(command, []string{"--help"})
	var help bytes.Buffer
	if code := cli.Main(args, nil, &help, &help); code != 0 {
		t.Fatalf("behest %v exited with %d: %s", args, code, &help)
	}
	all := "$ behest " + strings.Join(args, " ") + "\n" + help.String() + "\n"
	_, usage, _ := strings.Cut(help.String(), "Usage:")
	for _, listed := range listedCommand.FindAllStringSubmatch(usage, -1) {
		if listed[1] != "behest" {
			all += helpFrom(t, slices.Concat(command, listed[1:])...)
		}
	}
	return all
}
