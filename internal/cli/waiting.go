package cli

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"behest/internal/door/api/client"
	"behest/internal/server/home"
)

// noticeAfter is how long a command waits for the home's server to start or stop before it says so.
const noticeAfter = 2500 * time.Millisecond

// newTransport gives a transport that says what it waits for. Consequence is what follows if the server stays silent.
func (a *app) newTransport(consequence string) http.RoundTripper {
	plain := http.DefaultTransport.(*http.Transport).Clone()
	plain.DialContext = (&net.Dialer{}).DialContext
	plain.TLSHandshakeTimeout = 0
	return client.NewPatient(plain, client.Notices{
		Silent: func(server string) {
			linef(a.errs, "Waiting for the server at %s, which does not answer. %s", server, consequence)
		},
		Back: func(string) { linef(a.errs, "The server answers again.") },
		Slow: func(server string, limit time.Duration) {
			end := "This waits for as long as it stays up."
			if limit > 0 {
				end = fmt.Sprintf("This gives up after %.0f minutes.", limit.Minutes())
			}
			linef(a.errs, "Waiting for the server at %s, which is up and has yet to finish. %s", server, end)
		},
	})
}

// withAdvice adds what to do about a server that did not answer.
func (a *app) withAdvice(err error) error {
	gaveUp := errors.Is(err, client.ErrGaveUp)
	switch pid := a.home.Address().PID; {
	case !gaveUp && !errors.Is(err, client.ErrUnreachable):
		return err
	case remote():
		return fmt.Errorf("%w\nCheck BEHEST_URL, the network, and that server's log", err)
	case gaveUp && pid != 0 && a.home.Taken():
		return fmt.Errorf("%w\n%s", err, stuckAdvice(a.home, pid))
	}
	return fmt.Errorf("%w\nIts log is %s. The next command starts a server if there is none", err, a.home.Path(home.Log))
}

func stuckAdvice(h home.Home, pid int) string {
	return fmt.Sprintf("The server is process %d, and its log is %s.\n"+
		"`kill -CONT %[1]d` wakes it if it was suspended. `kill -9 %[1]d` ends it, and its runs go on at the next start.", pid, h.Path(home.Log))
}

// A poll is a wait for the home's server to start or stop.
type poll struct {
	say   func(string)
	what  string
	began time.Time
	said  bool
}

func newPoll(say func(string), what string) *poll {
	return &poll{say: say, what: what, began: time.Now()}
}

// again pauses, and reports whether there is time to look once more.
func (p *poll) again() bool {
	time.Sleep(pollEvery)
	if !p.said && time.Since(p.began) > noticeAfter {
		p.said = true
		p.say(fmt.Sprintf("Waiting for the server to %s. This gives up after %.0f seconds.", p.what, startTime.Seconds()))
	}
	return time.Since(p.began) < startTime
}

func (a *app) say(text string) { linef(a.errs, "%s", text) }
