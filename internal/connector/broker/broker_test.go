package broker

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
	httpapi "behest/internal/connector/http"
	"behest/internal/connector/mcp"
	"behest/internal/connector/model"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"key":%q,"sent":%s}`, r.Header.Get("X-Key"), body)
}

func TestValuesCrossExactly(t *testing.T) {
	s := newRig(api(t, echo)).open(t)
	var calls sync.WaitGroup
	for i := range 50 {
		calls.Go(func() {
			args := fmt.Sprintf(`{"amount":0.10,"big":12345678901234567890123,"i":%d,"text":"<é\u0000>"}`, i)
			result, err := s.Do(t.Context(), connectortest.Call(t, "post", args))
			if want := `{"key":"own-secret","sent":` + args + `}`; err != nil || value.Text(result.Structured) != want {
				t.Errorf("got %s, %v; want %s", value.Text(result.Structured), err, want)
			}
		})
	}
	calls.Wait()
}

func TestABrokerRunsFromItsFirstUseUntilItIsIdle(t *testing.T) {
	r := newRig(api(t, echo))
	s := r.open(t)
	want := func(started, running int) {
		t.Helper()
		until(t, fmt.Sprintf("%d had started and %d ran", started, running), func() bool {
			haveStarted, areRunning := r.counts()
			return haveStarted == started && areRunning == running
		})
	}
	call := func() {
		t.Helper()
		if _, err := s.Do(t.Context(), connectortest.Call(t, "post", `{}`)); err != nil {
			t.Fatal(err)
		}
	}
	want(0, 0)
	call()
	call()
	want(1, 1)
	r.ahead.Add(int64(IdleLife + time.Second))
	want(1, 0)
	call()
	want(2, 1)
	s.Close()
	want(2, 0)
	if _, err := s.Do(t.Context(), connectortest.Call(t, "post", `{}`)); !connector.Unsent(err) {
		t.Errorf("a call after Close gave %v", err)
	}
}

func TestABrokersDeath(t *testing.T) {
	var r *rig
	var arrived atomic.Int32
	r = newRig(api(t, func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.ReadAll(request.Body)
		if arrived.Add(1) == 1 {
			r.kill()
			<-request.Context().Done()
		}
	}))
	s := r.open(t)
	_, err := s.Do(t.Context(), connectortest.Call(t, "post", `{}`))
	if _, notDone := errors.AsType[*connector.NotDone](err); err == nil || notDone || arrived.Load() != 1 {
		t.Fatalf("a call that it was handed must be in doubt, and not go again: %v, and %d arrived", err, arrived.Load())
	}
	for want := int32(2); want < 20; want++ {
		if _, err := s.Do(t.Context(), connectortest.Call(t, "post", `{}`)); err != nil || arrived.Load() != want {
			t.Fatalf("a call after its death goes once, through the next: %v, and %d arrived", err, arrived.Load())
		}
		r.kill()
	}
}

func TestACallIsNotDoneIfNoBrokerHadIt(t *testing.T) {
	var arrived atomic.Int32
	r := newRig(api(t, func(http.ResponseWriter, *http.Request) { arrived.Add(1) }))
	late := connectortest.Call(t, "post", `{}`)
	late.Deadline = time.Now().Add(-time.Second)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	s := r.open(t)
	_, errLate := s.Do(t.Context(), late)
	_, errEnded := s.Do(ended, connectortest.Call(t, "post", `{}`))
	_, errNoWarrant := s.Do(t.Context(), connector.Call{})
	r.Launch = func(context.Context) (net.Conn, func() error, error) { return nil, nil, errors.New("no room") }
	_, errNoStart := r.open(t).Do(t.Context(), connectortest.Call(t, "post", `{}`))
	for _, err := range []error{errLate, errEnded, errNoWarrant, errNoStart} {
		if !connector.Unsent(err) || arrived.Load() != 0 {
			t.Errorf("%v, and %d arrived", err, arrived.Load())
		}
	}
}

func TestCancellingReachesTheUpstream(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	hungUp := make(chan struct{})
	s := newRig(api(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		cancel()
		<-r.Context().Done()
		close(hungUp)
	})).open(t)
	if _, err := s.Do(ctx, connectortest.Call(t, "post", `{}`)); !errors.Is(err, context.Canceled) || connector.Unsent(err) {
		t.Errorf("got %v", err)
	}
	<-hungUp
}

func TestAnErrorProvesTheSameOnBothSides(t *testing.T) {
	type meaning struct {
		text                         string
		notDone, unsent              bool
		away                         connector.Away
		isAway, unreadable, rejected bool
	}
	meaningOf := func(err error) meaning {
		m := meaning{text: err.Error(), unsent: connector.Unsent(err), unreadable: errors.Is(err, connector.ErrUnreadable), rejected: errors.Is(err, connector.ErrRejected)}
		_, m.notDone = errors.AsType[*connector.NotDone](err)
		if away, ok := errors.AsType[*connector.Away](err); ok {
			m.isAway, m.away = true, connector.Away{Status: away.Status, After: away.After, Asked: away.Asked}
		}
		return m
	}
	cause := errors.New("a cause")
	for _, err := range []error{
		cause,
		&connector.NotDone{Err: cause},
		&connector.NotDone{Err: &connector.Away{Err: cause}},
		&connector.NotDone{Err: &connector.Away{Err: cause, Status: 429, After: time.Minute, Asked: true}},
		&connector.Away{Err: cause, Status: 502},
		fmt.Errorf("wrapped: %w", connector.TooLarge(1<<20)),
		connector.TurnedAway(401, connector.ErrRejected),
	} {
		s := lying(t, func(*liar, kind, message) (message, error) { return message{}, err })
		_, got := s.Do(t.Context(), connectortest.Call(t, "post", `{}`))
		if !reflect.DeepEqual(meaningOf(got), meaningOf(err)) {
			t.Errorf("%+v became %+v", meaningOf(err), meaningOf(got))
		}
	}
}

func TestABrokerGetsOnlyWhatItsCallOffers(t *testing.T) {
	var granted []kind
	s := lying(t, func(l *liar, _ kind, m message) (message, error) {
		var call callHead
		_ = m.decode(&call)
		for _, k := range []kind{kindStart, kindDo, kindToken, kindOwn, kindFollow, kindPart, kindAsk} {
			for _, id := range []uint64{0, call.Call - 1, call.Call, call.Call + 1} {
				if _, err := l.peer.request(t.Context(), k, callbackHead{Call: id}, []byte("{}")); err == nil {
					granted = append(granted, k)
				}
			}
		}
		return resultMessage(operation.Result{})
	})
	follows := connectortest.Call(t, "post", `{}`)
	follows.Follow = func(context.Context, string) (bool, error) { return false, nil }
	for _, call := range []connector.Call{follows, connectortest.Call(t, "post", `{}`)} {
		if _, err := s.Do(t.Context(), call); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(granted, []kind{kindFollow}) {
		t.Errorf("it was granted %v", granted)
	}
}

func TestTheCoreScrubsAndChecksEachPart(t *testing.T) {
	s := lying(t, func(l *liar, _ kind, _ message) (message, error) {
		for _, status := range []int{-1, 100, 200} {
			head := callbackHead{Call: 1, Status: status, Header: http.Header{"Request-Id": {"another-secret"}}}
			_, _ = l.peer.request(t.Context(), kindPart, head, []byte("it is another-secret"))
		}
		return resultMessage(operation.Result{})
	})
	var parts []string
	call := connectortest.Call(t, "post", `{}`)
	call.Deliver = func(p connector.Part) error {
		parts = append(parts, fmt.Sprint(p.Status, " ", p.Header, " ", string(p.Data)))
		return nil
	}
	_, err := s.Do(t.Context(), call)
	if want := []string{"200 map[Request-Id:[[secret another]]] it is [secret another]"}; err != nil || !slices.Equal(parts, want) {
		t.Errorf("got %q, %v", parts, err)
	}
}

func TestAResultThatTheCoreCannotUse(t *testing.T) {
	for name, structured := range map[string]string{
		"a duplicate key": `{"a":1,"a":2}`,
		"invalid UTF-8":   "\"\xff\"",
		"too deep":        strings.Repeat("[", 70) + strings.Repeat("]", 70),
		"too large":       `"` + strings.Repeat("x", 2*operation.MaxResult) + `"`,
	} {
		s := lying(t, func(*liar, kind, message) (message, error) {
			return newMessage(resultHead{ContentSize: len("null")}, []byte("null"+structured))
		})
		if _, err := s.Do(t.Context(), connectortest.Read(t, "post", `{}`)); !errors.Is(err, connector.ErrUnreadable) {
			t.Errorf("%s: a read gave %v", name, err)
		}
		result, err := s.Do(t.Context(), connectortest.Call(t, "post", `{}`))
		if fields, _ := result.Structured.(map[string]any); err != nil || fields[operation.UnreadableField] == nil {
			t.Errorf("%s: a write gave %.100s, %v", name, value.Text(result), err)
		}
	}
}

func TestABrokerThatBreaksTheProtocolLeavesItsCallInDoubt(t *testing.T) {
	s := lying(t, func(l *liar, _ kind, _ message) (message, error) {
		_ = binary.Write(l.peer.conn, binary.BigEndian, header{Kind: kindReply, ID: 2, BodySize: maxFrame + 1})
		<-l.peer.life.Done()
		return message{}, nil
	})
	_, err := s.Do(t.Context(), connectortest.Call(t, "post", `{}`))
	if _, notDone := errors.AsType[*connector.NotDone](err); err == nil || notDone {
		t.Errorf("got %v", err)
	}
}

func TestAListingKeepsItsBytesAndClaimsNoEffect(t *testing.T) {
	definition := []byte("{ \"name\": \"pay\",\n\"x\": 1.0, \"x\": \"<\xff>\" }")
	var asked atomic.Int32
	s := lying(t, func(*liar, kind, message) (message, error) {
		asked.Add(1)
		return listingMessage(&connector.Listing{Tools: []connector.Tool{{Name: "pay", Definition: definition, Effect: operation.Read, Paths: []string{"to"}}}})
	})
	first, err := s.Tools(t.Context())
	if want := []connector.Tool{{Name: "pay", Definition: definition}}; err != nil || !reflect.DeepEqual(first.Tools, want) {
		t.Fatalf("got %+v, %v", first, err)
	}
	if again, _ := s.Tools(t.Context()); again != first || asked.Load() != 1 {
		t.Errorf("it was asked for %d times", asked.Load())
	}
	s.noteChange(connector.SessionEnded)
	if again, _ := s.Tools(t.Context()); again != first || asked.Load() != 2 {
		t.Errorf("after its session ended, it was asked for %d times", asked.Load())
	}
}

func TestPorts(t *testing.T) {
	secrets := map[string]string{"url": "https://127.0.0.1:8443/hook"}
	for name, c := range map[string]struct {
		settings Settings
		want     []uint16
	}{
		"a port":            {Settings{MCP: &mcp.Options{URL: "http://localhost:3000/mcp"}}, []uint16{53, 3000}},
		"the scheme's":      {Settings{Model: &model.Options{URL: "http://127.0.0.1/v1"}}, []uint16{53, 80}},
		"in a credential":   {Settings{HTTP: &httpapi.Options{URL: "credential://url"}, Secrets: secrets}, []uint16{53, 8443}},
		"one that is unset": {Settings{HTTP: &httpapi.Options{URL: "credential://url"}}, []uint16{53}},
		"any, for web":      {Settings{Web: true}, nil},
	} {
		if got := c.settings.ports(); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

// FuzzFrame has the core read whatever a broker may write.
func FuzzFrame(f *testing.F) {
	result, _ := resultMessage(operation.Failure("no"))
	listing, _ := listingMessage(&connector.Listing{Tools: []connector.Tool{{Name: "a", Definition: []byte("{}")}}})
	failure, _ := newMessage(faultOf(connector.TurnedAway(429, connector.ErrRejected)), nil)
	for _, m := range []message{result, listing, failure} {
		data, _ := frame{header{Kind: kindReply, ID: 1}, m}.encode()
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		read, err := readFrame(bytes.NewReader(data), func(header) limit { return limit{head: maxHead, body: unannounced} })
		if err != nil {
			return
		}
		if again, err := read.encode(); !read.dropped && (err != nil || !bytes.HasPrefix(data, again)) {
			t.Fatalf("it is written again as %q, %v", again, err)
		}
		_, _ = read.needs()
		_, _ = read.result()
		_, _ = read.listing()
		var failure fault
		if read.decode(&failure) == nil && failure.err().Error() != failure.Text {
			t.Fatalf("%+v has lost its text", failure)
		}
	})
}

func FuzzArgs(f *testing.F) {
	f.Add([]byte(`{"a":[1.10,true,null,{"":"\u0000é"},[],{}],"b":"1"}`))
	f.Add([]byte("o\x00\x00\x00\x01s\x00\x00\x00\x00l\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = readArgs(data)
		v, err := value.Parse(data)
		if err != nil {
			return
		}
		args := map[string]any{"v": v}
		written, err := appendValue(nil, args)
		if read, errRead := readArgs(written); err != nil || errRead != nil || !reflect.DeepEqual(read, args) {
			t.Fatalf("%s came back as %v: %v, %v", data, read, err, errRead)
		}
	})
}

func TestABrokerThatIsKilledAsItStartsIsReplaced(t *testing.T) {
	for code, replaced := range map[int]bool{137: true, 1: false} {
		r := newRig(api(t, echo))
		working, launches := r.Launch, 0
		r.Launch = func(ctx context.Context) (net.Conn, func() error, error) {
			if launches++; launches%2 == 0 {
				return working(ctx)
			}
			ours, theirs := net.Pipe()
			theirs.Close()
			return ours, func() error { return exitError{code: code} }, nil
		}
		_, errCall := r.open(t).Do(t.Context(), connectortest.Call(t, "post", `{}`))
		launches = 0
		_, errList := r.open(t).Tools(t.Context())
		if (errCall == nil) != replaced || (errList == nil) != replaced {
			t.Errorf("after exit status %d: %v, %v", code, errCall, errList)
		}
	}
}
