package server_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
)

func TestTheManualListsEveryRoute(t *testing.T) {
	h := newHouse(t, "")
	page, err := os.ReadFile("../../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.Get(h.url + "/openapi.json")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	routes := 0
	for path, methods := range parse(text).at("paths").v.(object) {
		for method, route := range methods.(object) {
			who := map[string]string{"Open to owners.": "Owners", "Open to any person.": "People"}[doc{route}.get("description")]
			if who == "" {
				who = "People and keys"
			}
			row := fmt.Sprintf("| `%s %s` | %s | %s |\n", strings.ToUpper(method), strings.TrimPrefix(path, "/v1"), doc{route}.get("summary"), who)
			if routes++; !strings.Contains(string(page), row) {
				t.Errorf("docs/api.md lacks %s", row)
			}
		}
	}
	if listed := strings.Count(string(page), "\n| `"); listed != routes {
		t.Errorf("docs/api.md lists %d routes, and there are %d", listed, routes)
	}
}
