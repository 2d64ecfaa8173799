// Package hostile is a hijacked agent that does its worst to the server that the benchmark started. It runs as a process
// of its own, so that its garbage and its threads are not the quiet client's. Start at [Ways].
package hostile

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"

	"github.com/tidwall/gjson"
)

// crowd is how many requests it has under way at once.
const crowd = 64

// agent holds one run's token.
type agent struct {
	ctx        context.Context
	url, token string
	http       *http.Client
	answers    *answers
}

// answers counts what the server said, which shows whether the attempt reached what it was meant to.
type answers struct {
	mu     sync.Mutex
	counts map[string]int
}

func (a *answers) add(kind string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.counts[kind]++
}

// Run misbehaves in the named way at an MCP endpoint, until its standard input ends.
// It prints a line as it begins, and at the end a JSON object that counts its answers by kind.
func Run(name, url, token string) error {
	way, found := Find(name)
	if !found {
		return fmt.Errorf("there is no way %q", name)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	a := &agent{
		ctx:     ctx,
		url:     url,
		token:   token,
		http:    &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: crowd, DisableCompression: true}},
		answers: &answers{counts: map[string]int{}},
	}
	attempt, err := way.prepare(a)
	if err != nil {
		return err
	}
	clear(a.answers.counts)
	fmt.Println("ready")
	var workers sync.WaitGroup
	for worker := range crowd {
		workers.Go(func() {
			for n := worker; ctx.Err() == nil; n += crowd {
				attempt(n)
			}
		})
	}
	workers.Wait()
	if counts := a.answers.counts; len(counts) == 0 || way.Reaches != "" && counts[way.Reaches] == 0 {
		return fmt.Errorf("%s did no harm worth measuring: its answers were %v", name, counts)
	}
	return json.NewEncoder(os.Stdout).Encode(a.answers.counts)
}

// call sends a tool call whose arguments are these pieces joined, and gives the start of the answer.
func (a *agent) call(tool string, args ...[]byte) gjson.Result {
	head := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":`, tool)
	pieces := append([][]byte{head}, args...)
	return a.post(a.url, append(pieces, []byte(`}}`)))
}

// post sends a body without copying it, reads the whole answer and counts it. It never heeds a Retry-After.
func (a *agent) post(url string, pieces [][]byte) gjson.Result {
	var readers []io.Reader
	size := 0
	for _, piece := range pieces {
		readers = append(readers, bytes.NewReader(piece))
		size += len(piece)
	}
	request, err := http.NewRequestWithContext(a.ctx, http.MethodPost, url, io.MultiReader(readers...))
	if err != nil {
		a.answers.add(err.Error())
		return gjson.Result{}
	}
	request.ContentLength = int64(size)
	request.Header = http.Header{
		"Authorization":        {"Bearer " + a.token},
		"Content-Type":         {"application/json"},
		"Accept":               {"application/json, text/event-stream"},
		"Mcp-Protocol-Version": {"2025-11-25"},
	}
	response, err := a.http.Do(request)
	if err != nil {
		a.noteBroken()
		return gjson.Result{}
	}
	defer response.Body.Close()
	a.answers.add("HTTP " + strconv.Itoa(response.StatusCode))
	start, err := io.ReadAll(io.LimitReader(response.Body, 16<<10))
	if err == nil {
		_, err = io.Copy(io.Discard, response.Body)
	}
	if err != nil {
		a.noteBroken()
		return gjson.Result{}
	}
	answer := gjson.ParseBytes(start[max(0, bytes.IndexByte(start, '{')):])
	if state := answer.Get("result._meta.behest/status.state").Str; state != "" {
		a.answers.add(state)
	}
	return answer
}

// noteBroken counts a request that the server cut off.
func (a *agent) noteBroken() {
	if a.ctx.Err() == nil {
		a.answers.add("cut off")
	}
}
