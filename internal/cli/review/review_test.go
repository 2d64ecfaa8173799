package review

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"behest/internal/cli/styled"
	"behest/internal/sandbox/tty"
)

// desk is a review with its source and its screen.
type desk struct {
	*testing.T
	input chan []byte
	left  chan struct{}

	mu      sync.Mutex
	open    []string
	answers []string
	frame   string
	// shown is the request in the title, and since when.
	shown string
	since time.Time
}

func atDesk(t *testing.T, open []string, test func(*desk)) {
	synctest.Test(t, func(t *testing.T) {
		d := &desk{T: t, input: make(chan []byte), left: make(chan struct{}), open: open}
		go func() {
			defer close(d.left)
			size := func() tty.Size { return tty.Size{Rows: 10, Cols: 60} }
			Run(t.Context(), Options{Source: d, Input: d.input, Screen: d, Size: size, Stay: true})
		}()
		synctest.Wait()
		test(d)
		close(d.input)
		time.Sleep(time.Second)
	})
}

func (d *desk) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !strings.Contains(string(p), "Behest") {
		return len(p), nil
	}
	d.frame = string(p)
	_, title, _ := strings.Cut(d.frame, "title:")
	if id, _, _ := strings.Cut(title, " "); id != d.shown {
		d.shown = id
		d.since = time.Now()
	}
	return len(p), nil
}

func (d *desk) List() ([]string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.open), nil
}

func (d *desk) Open(id string) (Page, error) {
	send := func(word string) func([]string) (Outcome, error) {
		return func(typed []string) (Outcome, error) {
			d.mu.Lock()
			defer d.mu.Unlock()
			if id == "refused" {
				return Outcome{}, errors.New("your role does not allow it")
			}
			d.answers = append(d.answers, strings.Join(append([]string{word, id}, typed...), " "))
			return Outcome{AsExpected: true}, nil
		}
	}
	page := Page{Title: "title:" + id, Summary: []styled.Line{{Text: "summary"}}, Whole: []styled.Line{{Text: "whole"}}, Choices: []Choice{
		{Key: "y", Label: "once", Send: send("yes")},
		{Key: "n", Label: "no", Refuses: true, Send: send("no")},
		{Key: "a", Label: "type", Prompts: []string{"one", "two"}, Send: send("typed")},
	}}
	for i := range 300 {
		page.Body = append(page.Body, styled.Line{Text: fmt.Sprintf("line %d.", i)})
	}
	if id == "padded" {
		page.Summary = page.Body[:12]
	}
	return page, nil
}

func (d *desk) set(open ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.open = open
}

func (d *desk) press(reads ...string) {
	for _, keys := range reads {
		d.input <- []byte(keys)
		synctest.Wait()
	}
}

func (d *desk) pause() {
	time.Sleep(Pause + PollEvery + redrawEvery)
	synctest.Wait()
}

func (d *desk) want(answers ...string) {
	d.Helper()
	if !slices.Equal(d.answers, answers) {
		d.Fatalf("the answers are %q, want %q", d.answers, answers)
	}
}

func (d *desk) shows(text string) {
	d.Helper()
	if !strings.Contains(d.frame, text) {
		d.Fatalf("the screen lacks %q: %q", text, d.frame)
	}
}

func TestOnlyAKeyThatComesAloneAnswers(t *testing.T) {
	for name, reads := range map[string][]string{
		"a burst":                  {"yes\r"},
		"a paste":                  {"\x1b[200~y\x1b[201~"},
		"a paste in pieces":        {"\x1b[200~", "y", "\x1b[201~"},
		"a reply":                  {"\x1b[?2026;2$y"},
		"a reply in pieces":        {"\x1b[?2026;2$", "y", "\x1b[0", "n"},
		"a string in pieces":       {"\x1b]11;", "y", "\x1b\\"},
		"Alt with the key":         {"\x1by"},
		"typing for someone else":  {"o", "k", "a", "y"},
		"the key and then a reply": {"y\x1b[0n"},
	} {
		t.Run(name, func(t *testing.T) {
			atDesk(t, []string{"one"}, func(d *desk) {
				d.pause()
				d.press(reads...)
				d.want()
				d.pause()
				d.press("y")
				d.want("yes one")
			})
		})
	}
}

func TestAKeyThatIsHeldDownAnswersOnce(t *testing.T) {
	atDesk(t, []string{"one", "two"}, func(d *desk) {
		d.pause()
		d.press("y")
		time.Sleep(660 * time.Millisecond)
		for range 200 {
			d.press("y")
			time.Sleep(30 * time.Millisecond)
		}
		d.want("yes one")
		d.shows("title:two")
	})
}

func TestAKeyForARequestThatHasGoneAnswersNoOther(t *testing.T) {
	atDesk(t, []string{"one"}, func(d *desk) {
		d.pause()
		d.set("earlier", "one")
		d.pause()
		d.shows("2 of 2   title:one")
		d.set("earlier")
		d.pause()
		d.shows("one is no longer open")
		d.press("y")
		d.want()
	})
}

func TestNoKeyAnswersWhatHasNotBeenOnTheScreen(t *testing.T) {
	answered := 0
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		atDesk(t, nil, func(d *desk) {
			for step := range 60 {
				if random.IntN(4) == 0 {
					open, _ := d.List()
					open = slices.DeleteFunc(open, func(string) bool { return random.IntN(3) == 0 })
					d.set(slices.Insert(open, random.IntN(len(open)+1), fmt.Sprint("req", step))...)
				}
				time.Sleep(time.Duration(random.IntN(1200)) * time.Millisecond)
				synctest.Wait()
				shown, seenFor, before := d.shown, time.Since(d.since), len(d.answers)
				d.press([]string{"y", "y", "\t", "\r", " "}[random.IntN(5)])
				if len(d.answers) > before && (d.answers[before] != "yes "+shown || seenFor < Pause) {
					d.Fatalf("seed %d: %q, after %q was shown for %v", seed, d.answers[before], shown, seenFor)
				}
			}
			answered += len(d.answers)
		})
	}
	if answered < 40 {
		t.Errorf("only %d keys answered anything", answered)
	}
}

func TestAYesWaitsForTheWholeSummary(t *testing.T) {
	atDesk(t, []string{"padded"}, func(d *desk) {
		d.pause()
		d.shows("Read on before a yes")
		d.press("y")
		d.want()
		d.pause()
		d.shows("line 11.")
		d.press("y")
		d.want("yes padded")
	})
}

func TestAllOfAPageCanBeSeen(t *testing.T) {
	atDesk(t, []string{"one"}, func(d *desk) {
		for i := range 300 {
			if !strings.Contains(d.frame, fmt.Sprintf("line %d.", i)) {
				d.press(" ")
			}
			d.shows(fmt.Sprintf("line %d.", i))
		}
		d.press("w")
		d.shows("Kwhole")
	})
}

func TestAnAnswerIsTypedAndOnlyEnterSendsIt(t *testing.T) {
	atDesk(t, []string{"one"}, func(d *desk) {
		d.pause()
		d.press("a", "q", "x", "\x7f", "é", "\r", "\x1b[200~b", "\r", "c\x1b[201~", "d\r")
		d.want()
		d.press("\r")
		d.want("typed one qé b cd")
	})
}

func TestARefusedAnswerIsSaidAndTheRequestStays(t *testing.T) {
	atDesk(t, []string{"refused"}, func(d *desk) {
		d.pause()
		d.press("y")
		time.Sleep(time.Minute)
		synctest.Wait()
		d.shows("your role does not allow it")
		d.press("\r")
		d.shows("title:refused")
		d.press("q")
		<-d.left
	})
}

func FuzzNoPartOfAPasteIsAKey(f *testing.F) {
	f.Add("y\r\x1b[Ay\x1d", uint8(1))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		if strings.Contains(text, "~") || strings.Contains(text, "\x03") {
			t.Skip("a terminal keeps the end of a paste out of it, and Ctrl-C always leaves")
		}
		d := newDecoder()
		d.decode([]byte("\x1b[200~"))
		for read := range slices.Chunk([]byte(text), int(size)+1) {
			for _, k := range d.decode(read) {
				if k != keyOther && !strings.HasPrefix(string(k), pasted) {
					t.Fatalf("%q gave the key %q", text, k)
				}
			}
		}
	})
}
