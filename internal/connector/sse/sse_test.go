package sse

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// counter shrinks a line to the number of its bytes.
type counter int

func (c *counter) Write(data []byte) (int, error) {
	*c += counter(len(data))
	return len(data), nil
}

func (c *counter) Bytes() []byte { return fmt.Append(nil, int(*c)) }

func newCounter() Shrinker { return new(counter) }

// read gives each event as "name=data" with its marks, and an error as its text.
func read(stream io.Reader, options Options) []string {
	var got []string
	for event, err := range Events(stream, options) {
		text := event.Name + "=" + string(event.Data)
		if event.Shrunk {
			text += " (shrunk)"
		}
		if event.Unfinished {
			text += " (unfinished)"
		}
		if err != nil {
			text = err.Error()
		}
		got = append(got, text)
	}
	return got
}

func TestEvents(t *testing.T) {
	plain := Options{Limit: 20}
	lenient := Options{Limit: 20, SkipByteOrderMark: true, KeepUnendedLine: true}
	shrinking := Options{Limit: 20, Shrink: newCounter}
	long := strings.Repeat("x", 10_000)
	for _, c := range []struct {
		name    string
		options Options
		stream  string
		want    []string
	}{
		{"nothing", plain, "", nil},
		{"a name lasts for one event", plain, "event: a\ndata: 1\n\ndata: 2\n\n", []string{"a=1", "=2"}},
		{"CRLF", plain, "event: a\r\ndata: 1\r\n\r\n", []string{"a=1"}},
		{"one space is dropped", plain, "data:1\n\ndata:  2\n\n", []string{"=1", "= 2"}},
		{"lines of data", plain, "data\ndata: a:b\ndata: c\n\n", []string{"=\na:b\nc"}},
		{"other fields", plain, "id: 1\nretry: 2\n: note\ndata: 3\n\n", []string{"=3"}},
		{"a comment alone", plain, ": ping\n\n", []string{"="}},
		{"a mark is part of a name", plain, "\ufeffdata: 1\ndata: 2\n\n", []string{"=2"}},
		{"a mark is skipped", lenient, "\ufeffdata: 1\n\n\ufeffdata: 2\n\n", []string{"=1", "=2"}},
		{"no last empty line", plain, "data: 1\n", []string{"=1 (unfinished)"}},
		{"an unfinished event with no data", plain, "event: a\n", nil},
		{"an unended line is dropped", plain, "data: 1\ndata: 2", []string{"=1 (unfinished)"}},
		{"an unended line is kept", lenient, "data: 1\ndata: 2", []string{"=1\n2 (unfinished)"}},
		{"the end is no empty line", lenient, "data: 1\n\n", []string{"=1"}},
		{"a line at the limit", plain, "data: 1234567890123\n\n", []string{"=1234567890123"}},
		{"a line over it", plain, "data: 12345678901234\n\ndata: 1\n\n", []string{ErrLongLine.Error()}},
		{"data at the limit", plain, "data: 1234567890\ndata: 123456789\n\n", []string{"=1234567890\n123456789"}},
		{"data over it", plain, "data: 1234567890\ndata: 1234567890\n\n", []string{ErrLongEvent.Error()}},
		{"a line longer than the buffer", Options{Limit: 20_000}, "data: " + long + "\n\n", []string{"=" + long}},
		{"a long line is shrunk", shrinking, "data: " + long + "\n\ndata: 1\n\n", []string{"=10001 (shrunk)", "=1"}},
		{"a long line that is cut short", shrinking, "data: " + long, nil},
		{"only data is shrunk", shrinking, "event: " + long + "\n\n", []string{ErrLongLine.Error()}},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := read(strings.NewReader(c.stream), c.options)
			if !slices.Equal(got, c.want) {
				t.Errorf("got %.80q, want %.80q", got, c.want)
			}
		})
	}
}

func TestAnErrorTakesThePlaceOfTheEventUnderWay(t *testing.T) {
	stream := io.MultiReader(strings.NewReader("data: 1\n\ndata: 2\n"), iotest.ErrReader(errors.New("reset")))
	got := read(stream, Options{Limit: 20, KeepUnendedLine: true})
	if !slices.Equal(got, []string{"=1", "reset"}) {
		t.Errorf("got %q", got)
	}
}

// FuzzEvents checks that the limit holds, that it does not matter how a stream's bytes arrive, and that an event
// which is written out again reads the same.
func FuzzEvents(f *testing.F) {
	f.Add("event: a\r\ndata: 1\ndata\n\n: ping\n\ndata: 2", true, false)
	f.Add("\ufeffdata: "+strings.Repeat("x", 5000)+"\n\ndata:  1\n", false, true)
	f.Fuzz(func(t *testing.T, stream string, lenient, shrink bool) {
		options := Options{Limit: 64, SkipByteOrderMark: lenient, KeepUnendedLine: lenient}
		if shrink {
			options.Shrink = newCounter
		}
		atOnce := read(strings.NewReader(stream), options)
		byByte := read(iotest.OneByteReader(strings.NewReader(stream)), options)
		if !slices.Equal(atOnce, byByte) {
			t.Fatalf("at once it gave %q, and a byte at a time %q", atOnce, byByte)
		}
		for event := range Events(strings.NewReader(stream), options) {
			if len(event.Data) > options.Limit || len(event.Name) > options.Limit {
				t.Fatalf("%q, named %q, is over the limit", event.Data, event.Name)
			}
			data := string(event.Data)
			written := "event: " + event.Name + "\ndata: " + strings.ReplaceAll(data, "\n", "\ndata: ") + "\n\n"
			again := read(strings.NewReader(written), Options{Limit: 1000})
			if !slices.Equal(again, []string{event.Name + "=" + data}) {
				t.Fatalf("%q read as %q", written, again)
			}
		}
	})
}
