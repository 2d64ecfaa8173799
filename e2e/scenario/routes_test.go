package scenario

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"behest/internal/auth/access"
)

func TestTheManualListsEveryRoute(t *testing.T) {
	routes := newHouse(t, "").served()
	text, err := os.ReadFile("../../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	page := string(text)
	for name, route := range routes {
		who := access.Action(name).Who().String()
		row := fmt.Sprintf("| `%s` | %s | %s |\n", name, route.get("summary"), strings.ToUpper(who[:1])+who[1:])
		if !strings.Contains(page, row) {
			t.Errorf("docs/api.md lacks %s", row)
		}
	}
	_, table, _ := strings.Cut(page, "## Routes")
	if listed := strings.Count(table, "\n| `"); listed != len(routes) {
		t.Errorf("docs/api.md lists %d routes, and there are %d", listed, len(routes))
	}
}
