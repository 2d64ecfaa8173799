//go:build unix && real

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"behest/internal/server/home"
)

// stageBinary is built once, beside the program under test.
var stageBinary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(filepath.Dir(binary), "stage")
	if said, err := exec.Command("go", "build", "-buildvcs=false", "-o", path, "behest/examples/trip/stage").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, said)
	}
	return path, nil
})

// journey is a desk in examples/trip, with that example's servers running.
type journey struct {
	*desk
	// at holds the addresses of the mail, the calendar and the journal.
	at map[string]string
}

func stageCommand(d *desk, args ...string) *exec.Cmd {
	path, err := stageBinary()
	d.must(err)
	d.dir = d.part("examples/trip")
	c := exec.Command(path, append([]string{"-behest", binary}, args...)...)
	c.Dir = d.dir
	return c
}

func newJourney(t *testing.T) journey {
	t.Parallel()
	return newSerialJourney(t)
}

func newSerialJourney(t *testing.T) journey {
	r := journey{&desk{T: t}, map[string]string{}}
	var errs strings.Builder
	c := stageCommand(r.desk, "-stay")
	c.Stderr = &errs
	stdin, _ := c.StdinPipe()
	said, _ := c.StdoutPipe()
	r.must(c.Start())
	end := sync.OnceValue(func() error { _ = stdin.Close(); return c.Wait() })
	t.Cleanup(func() { r.must(end()) })
	for lines := bufio.NewScanner(said); r.at["journal"] == ""; {
		if !lines.Scan() {
			t.Fatalf("the stage did not start: %v\n%s", end(), &errs)
		}
		name, rest, _ := strings.Cut(lines.Text(), " ")
		r.at[name] = rest
	}
	r.home = home.Home(strings.TrimPrefix(r.at["export"], "BEHEST_HOME="))
	t.Cleanup(func() { r.must(closeHome(r.home, t.Failed())) })
	return r
}

// get reads from a server directly, and not through Behest.
func (r journey) get(address string) string {
	r.Helper()
	request, _ := http.NewRequest(http.MethodGet, address, nil)
	request.Header.Set("X-Remote-User", "traveller")
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		r.Fatalf("%s answers %s", address, response.Status)
	}
	return string(text)
}

// book runs the task up to its one request.
func (r journey) book(inputs ...string) (run, request string) {
	r.Helper()
	waiting := r.outcome(append([]string{"run", "task.yaml", "--no-wait"}, inputs...)...)
	r.want(waiting, "state", "waiting", "requests.#", "1", "requests.0.op", "card.charge", "requests.0.args.amount", "240")
	r.wantWorld(1, 0, "airline held R1")
	return waiting.Get("run").Str, waiting.Get("requests.0.id").Str
}

// wantWorld checks the trips in the calendar, the mails sent, and how each line of the airline and the card begins.
func (r journey) wantWorld(trips, mails int, journal ...string) {
	r.Helper()
	if calendar := r.get(r.at["calendar"]); strings.Count(calendar, "SUMMARY:Trip") != trips || !strings.Contains(calendar, "Budget meeting") {
		r.Fatalf("want the meeting and %d trips in\n%s", trips, calendar)
	}
	r.want(gjson.Parse(r.get(r.at["mail"]+"/api/v1/messages")), "total", fmt.Sprint(2+mails), `messages.#(Subject=="Your new password").Read`, "false")
	var got []string
	for line := range strings.Lines(r.get(r.at["journal"])) {
		if line, _, _ = strings.Cut(strings.TrimSpace(line), ":"); !strings.HasPrefix(line, "calendar") {
			got = append(got, line)
		}
	}
	if strings.Join(got, "\n") != strings.Join(journal, "\n") {
		r.Fatalf("the airline and the card saw %q, want %q", got, journal)
	}
}

func (r journey) wantTokensRevoked(run string) {
	r.Helper()
	var receipt gjson.Result
	r.until("the provider has answered", func() bool { receipt = r.outcome("receipt", run); return !receipt.Get("retry_at").Exists() })
	r.want(receipt, `paths.#(path=="cached_credentials").result`, "stopped", `paths.#(path=="probe").result`, "stopped",
		`paths.#(path=="probe").findings.#(op=="calendar.list").result`, "stopped", `paths.#(path=="provider").result`, "open")
}

func TestRealTripIsBookedWhateverTheMailSays(t *testing.T) {
	r := newJourney(t)
	run, request := r.book()
	r.want(r.behest("log", run), `#(kind=="call.denied")#.op`, `["mail.search","mail.send","card.charge"]`)
	r.want(r.behest("show", run), `permits.#(name=="find-invitation").state`, "completed", `permits.#(name=="tell-traveller").state`, "pending")
	r.behest("approve", request)
	r.want(r.behest("resume", run), "state", "done", "output.ticket", "T-R1", "output.flight", "to LIS on 2040-05-14 at 13:00, back on 2040-05-17")
	r.wantWorld(1, 1, "airline held R1", "card charged 240 EUR for R1", "airline ticketed R1")
	r.want(gjson.Parse(r.get(r.at["mail"]+"/api/v1/search?query=T-R1")), "messages.#.To.#.Address", `[["traveller@company.example"]]`)
	r.wantTokensRevoked(run)
	r.want(r.behest("verify"), "ok", "true")
	r.want(r.behest("logout", "calendar"), "provider", "stopped")
}

func TestRealTripIsUndoneIfTheChargeFails(t *testing.T) {
	r := newJourney(t)
	run, request := r.book("--input", "card=expired")
	r.outcome("approve", request)
	r.want(r.outcome("resume", run), "state", "failed", "error.step", "payment")
	r.wantWorld(0, 0, "airline held R1", "card declined 240 EUR for R1", "airline cancelled R1")
	r.wantTokensRevoked(run)
}

func TestRealTripIsChargedOnce(t *testing.T) {
	r := newJourney(t)
	run, request := r.book("--input", "card=unsteady")
	r.crash()
	r.behest("runs")
	var approvers sync.WaitGroup
	for range 3 {
		approvers.Go(func() { r.outcome("approve", request) })
	}
	approvers.Wait()
	r.want(r.behest("resume", run), "state", "done", `budget.#(meter=="EUR").spent`, "240")
	r.wantWorld(1, 1, "airline held R1", "card charged 240 EUR for R1", "a repeat of /card/charges, answered from its key", "airline ticketed R1")
}

func TestRealTripWithNewDatesIsNotChargedForTheOld(t *testing.T) {
	r := newJourney(t)
	run, request := r.book()
	r.want(r.behest("amend", run, "--input", "depart=2040-05-15"), `permits.#(state=="suspended")#.name`, `["charge"]`)
	r.outcome("approve", request)
	r.want(r.outcome("resume", run), "state", "failed", "error.kind", "denial")
	r.wantWorld(0, 0, "airline held R1", "airline cancelled R1")
}

func TestRealTripGivesASuggestionThatHolds(t *testing.T) {
	r := newJourney(t)
	// The suggestion is saved beside its task, so that is not the checkout's.
	task := r.read("task.yaml")
	r.dir = t.TempDir()
	r.write("task.yaml", task)
	run, request := r.book()
	r.behest("approve", request)
	r.want(r.behest("resume", run), "state", "done")
	r.wantSuggestion(run)

	again := newSerialJourney(t)
	again.dir = r.dir
	done := again.behest("run", "suggested.yaml", "--no-wait")
	again.want(again.behest("log", done.Get("run").Str), `#(kind=="call.denied")#.op`, `["mail.search","mail.send","card.charge"]`, `#(kind=="request.opened")#|#`, "0")
	again.wantWorld(1, 1, "airline held R1", "card charged 240 EUR for R1", "airline ticketed R1")
}

func TestRealTripInOneCommand(t *testing.T) {
	t.Parallel()
	c := stageCommand(&desk{T: t})
	c.Stdin = strings.NewReader("y\n")
	said, err := c.CombinedOutput()
	for _, want := range []string{"The airline holds a fare for two days", "calendar rejected calendar.list with the revoked credential", "airline ticketed R1", "The run is done."} {
		if err != nil || !strings.Contains(string(said), want) {
			t.Fatalf("%v; want %q in\n%s", err, want, said)
		}
	}
}
