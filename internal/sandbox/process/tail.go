package process

import (
	"strings"
	"sync"
)

// Tail keeps the end of what a process writes.
type Tail struct {
	mu   sync.Mutex
	text []byte
}

const (
	// shown is how much of it is given, in bytes. Far more is kept, so that a secret which reaches into that is found whole.
	shown = 2 << 10
	kept  = 256 << 10
)

func (t *Tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text[max(0, len(t.text)-kept):], data...)
	return len(data), nil
}

// Last gives the end, once scrub has been through it.
func (t *Tail) Last(scrub func(string) string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.TrimSpace(scrub(string(t.text)))
	if len(text) > shown {
		text = "…" + text[len(text)-shown:]
	}
	return strings.ToValidUTF8(text, "")
}
