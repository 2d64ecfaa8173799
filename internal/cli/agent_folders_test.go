package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"behest/internal/audit/report"
	"behest/internal/door/api/client"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

// A role that has lost the folder can no longer list its changes, and that is just when all of them are held.
func TestHeldChangesAreToldAtExitEvenIfTheyCannotBeListed(t *testing.T) {
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(w, `{"status": 403, "error": "the role lacks the folder"}`)
	}))
	defer refusing.Close()
	var said strings.Builder
	a := &app{errs: &said, api: client.New(client.Options{Find: client.At(client.Server{URL: refusing.URL})})}
	a.printAtExit(report.Run{
		Sandbox: &act.Sandbox{Write: []string{"/project"}},
		Requests: []report.Request{{
			Kind:         string(entry.AskChanges),
			Changes:      []entry.HeldChange{{Folder: "/project", Path: "main.go"}},
			TotalChanges: 2,
		}},
	})
	for _, want := range []string{"the role lacks the folder", "2 changes: /project/main.go, and 1 more"} {
		if !strings.Contains(said.String(), want) {
			t.Errorf("%q is not in:\n%s", want, said.String())
		}
	}
}
