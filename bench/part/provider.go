package part

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"behest/bench/hostile"
)

// serveNote takes anything.
func serveNote(w http.ResponseWriter, r *http.Request) {
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, "{}")
}

// rowsBySize holds the answers of serveRows, so that making them is no part of a measurement.
var rowsBySize sync.Map

// serveRows answers with small rows, of about the size in bytes that the query names.
func serveRows(w http.ResponseWriter, r *http.Request) {
	size, err := strconv.Atoi(r.FormValue("size"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	rows, made := rowsBySize.Load(size)
	if !made {
		rows, _ = rowsBySize.LoadOrStore(size, hostile.Rows(size))
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(rows.([]byte))
}

func event(kind, fields string) string {
	return fmt.Sprintf("event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fields)
}

func delta(text string) string {
	return event("content_block_delta", fmt.Sprintf(`,"index":0,"delta":{"type":"text_delta","text":%q}`, text))
}

// serveMessages is a model that streams "ok" in Anthropic's form, or never stops if the prompt says so.
func serveMessages(w http.ResponseWriter, r *http.Request) {
	request, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	_, err = io.WriteString(w, event("message_start", `,"message":{"role":"assistant","content":[],"usage":{"input_tokens":9}}`)+
		event("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`))
	if bytes.Contains(request, []byte(hostile.Endless)) {
		more := strings.Repeat(delta("more "), 100)
		for err == nil {
			_, err = io.WriteString(w, more)
		}
		return
	}
	_, _ = io.WriteString(w, delta("ok")+event("content_block_stop", `,"index":0`)+
		event("message_delta", `,"delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":1}`)+event("message_stop", ""))
}
