//go:build unix

package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"behest/internal/kernel/value"
	"behest/internal/server/home"
	"behest/internal/store/storetest"
)

const stopwatchConfig = anyPort + `
database: %q
connectors:
  watch:
    http: {url: %[2]q}
    operations:
      mark: {method: POST, path: /mark, input: {name: {type: string}}}
      hang: {method: POST, path: /hang, input: {name: {type: string}}, on_doubt: {keyed: {header: Idempotency-Key}}, timeout: %[3]s}
  slow:
    http: {url: %[2]q}
    rate: {max: 1, per: %[3]s}
    operations:
      mark: {method: POST, path: /mark, input: {name: {type: string}}}
`

// stopwatch is an upstream that notes when each call comes. It never answers the first call of a name to /hang.
type stopwatch struct {
	*testing.B
	url  string
	mu   sync.Mutex
	seen map[string][]time.Time
}

func newStopwatch(b *testing.B) *stopwatch {
	s := &stopwatch{B: b, seen: map[string][]time.Time{}}
	web := httptest.NewServer(s)
	b.Cleanup(func() { web.CloseClientConnections(); web.Close() })
	s.url = web.URL
	return s
}

func (s *stopwatch) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if first := s.note(gjson.GetBytes(body, "name").Str, time.Now()); first && r.URL.Path == "/hang" {
		<-r.Context().Done()
	}
	fmt.Fprint(w, "{}")
}

func (s *stopwatch) note(name string, at time.Time) (first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen[name] = append(s.seen[name], at)
	return len(s.seen[name]) == 1
}

// await gives the times of each name's calls, once there are so many names with so many calls each.
func (s *stopwatch) await(names, calls int) (seen map[string][]time.Time) {
	if !comesTrue(func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		seen = maps.Clone(s.seen)
		maps.DeleteFunc(seen, func(_ string, times []time.Time) bool { return len(times) < calls })
		return len(seen) == names
	}) {
		s.Fatalf("%d of %d runs made call %d", len(seen), names, calls)
	}
	return seen
}

// process is a server in a home of its own.
type process struct {
	*testing.B
	home home.Home
	cmd  *exec.Cmd
}

// newProcess makes a home, with the keys of another if one is given.
func newProcess(b *testing.B, config string, like *process) *process {
	p := &process{B: b, home: home.Home(b.TempDir())}
	p.must(p.home.Write(home.Config, config))
	if like != nil {
		p.must(cmp.Or(p.home.Write(home.MasterKey, like.read(home.MasterKey)), p.home.Write(home.Token, like.read(home.Token))))
	}
	p.start()
	return p
}

func (p *process) must(err error) {
	if p.Helper(); err != nil {
		p.Fatal(err)
	}
}

func (p *process) read(file string) string {
	text, err := os.ReadFile(p.home.Path(file))
	p.must(err)
	return strings.TrimSpace(string(text))
}

func (p *process) start() {
	p.cmd = exec.CommandContext(p.Context(), binary, "serve")
	var said bytes.Buffer
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), "BEHEST_HOME="+string(p.home)), &said
	p.must(p.cmd.Start())
	p.Cleanup(func() {
		if p.kill(); p.Failed() {
			p.Log(&said)
		}
	})
	if !comesTrue(func() bool { return p.home.Address().PID == p.cmd.Process.Pid }) {
		p.Fatal("the server did not start")
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

func (p *process) post(path string, body map[string]any) gjson.Result {
	r, _ := http.NewRequest(http.MethodPost, p.home.Address().URL+"/v1"+path, bytes.NewReader([]byte(value.Text(body))))
	r.Header = http.Header{"Authorization": {"Bearer " + p.read(home.Token)}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(r)
	p.must(err)
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		p.Fatalf("%s: %s", path, text)
	}
	return gjson.ParseBytes(text)
}

// order is a workflow in whose steps CALL(OP) is a call that gives the name.
func (p *process) order(name, steps string) map[string]any {
	for _, op := range []string{"watch.mark", "watch.hang", "slow.mark"} {
		steps = strings.ReplaceAll(steps, "CALL("+op+")", fmt.Sprintf("call: {op: %s, args: {name: %s}}", op, name))
	}
	return map[string]any{"file": p.home.Path("task.yaml"), "text": "purpose: Be timed\npermits: [{op: 'watch.*'}, {op: slow.mark}]\nsteps: " + steps}
}

func (p *process) verify() {
	if verdict := p.post("/verify", map[string]any{}); !verdict.Get("ok").Bool() {
		p.Fatal(verdict.Raw)
	}
}

func reportDelays(b *testing.B, name string, delays []time.Duration, most time.Duration) {
	slices.Sort(delays)
	worst := delays[len(delays)-1]
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(delays[len(delays)/2].Seconds(), name+"-median-s")
	if b.ReportMetric(worst.Seconds(), name+"-worst-s"); worst > most {
		b.Errorf("%s took %s, which is more than %s", name, worst, most)
	}
}

// BenchmarkRestart kills a server that has calls in flight, and times from the start of the next until the last is sent again.
func BenchmarkRestart(b *testing.B) {
	const runs = 50
	for _, engine := range []string{"sqlite", "postgres"} {
		b.Run(engine, func(b *testing.B) {
			var delays []time.Duration
			for b.Loop() {
				watch, database := newStopwatch(b), engine
				if engine == "postgres" {
					database = storetest.Postgres(b)
				}
				p := newProcess(b, fmt.Sprintf(stopwatchConfig, database, watch.url, time.Minute), nil)
				for i := range runs {
					p.post("/runs", p.order(fmt.Sprint("run", i), "{a: {CALL(watch.hang)}}"))
				}
				watch.await(runs, 1)
				p.kill()
				began := time.Now()
				p.start()
				var last time.Duration
				for _, times := range watch.await(runs, 2) {
					last = max(last, times[1].Sub(began))
				}
				delays = append(delays, last)
				p.verify()
				p.kill()
			}
			reportDelays(b, "resumed", delays, time.Second)
		})
	}
}

// BenchmarkTakeOver kills or freezes the first of three nodes, which leads River and has issued all the work,
// just before that falls due. It times how long past its deadline each piece goes on.
func BenchmarkTakeOver(b *testing.B) {
	for _, fault := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		b.Run(map[syscall.Signal]string{syscall.SIGKILL: "killed", syscall.SIGSTOP: "frozen"}[fault], func(b *testing.B) {
			delays := map[string][]time.Duration{}
			for b.Loop() {
				takeOver(b, fault, delays)
			}
			for sort, all := range delays {
				reportDelays(b, sort, all, 30*time.Second)
			}
		})
	}
}

func takeOver(b *testing.B, fault syscall.Signal, delays map[string][]time.Duration) {
	// River queues a near alarm at once, and leaves a far one for its leader to release.
	const near, far = 5 * time.Second, 30 * time.Second
	const sleep = "{a: {CALL(watch.mark)}, b: {needs: a, sleep: %s}, c: {needs: b, CALL(watch.mark)}}"
	watch, waits := newStopwatch(b), map[string]time.Duration{}
	config := fmt.Sprintf(stopwatchConfig, storetest.Postgres(b), watch.url, near)
	victim := newProcess(b, config, nil)
	time.Sleep(time.Second) // It is elected meanwhile.
	all := []*process{newProcess(b, config, victim), newProcess(b, config, victim), victim}
	issue := func(sort string, runs int, wait time.Duration, steps string) {
		for i := range runs {
			name := fmt.Sprint(sort, "_", i)
			waits[name] = wait
			victim.post("/runs", victim.order(name, steps))
		}
	}

	soon := time.After(far - near)
	issue("far-sleep", 10, far, fmt.Sprintf(sleep, far))
	scheduled := victim.order("schedule", "{a: {CALL(watch.mark)}}")
	scheduled["name"], scheduled["cron"], waits["schedule"] = "timed", "@every "+far.String(), 0
	watch.note("schedule", victim.post("/schedules", scheduled).Get("next").Time())
	<-soon
	issue("call", 10, near, "{a: {CALL(watch.hang)}}")
	issue("near-sleep", 10, near, fmt.Sprintf(sleep, near))
	// Only the node that has such a run in hand knows when its turn comes.
	issue("turn", 1, near, "{a: {CALL(slow.mark)}, b: {needs: a, CALL(slow.mark)}}")
	watch.await(len(waits), 1)
	time.Sleep(500 * time.Millisecond) // The first calls' outcomes are recorded meanwhile.
	victim.must(victim.cmd.Process.Signal(fault))
	struck := time.Now()

	for name, times := range watch.await(len(waits), 2) {
		deadline := times[0].Add(waits[name])
		if deadline.Before(struck) {
			b.Fatalf("%s fell due while its node still ran; this machine is too busy", name)
		}
		sort, _, _ := strings.Cut(name, "_")
		delays[sort] = append(delays[sort], times[1].Sub(deadline))
	}
	all[0].verify()
	for _, p := range all {
		p.kill()
	}
}
