package ledger

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"behest/internal/ledger/index"
)

// markSize is the length of each line of a marks file.
const markSize = 64

// marks is a file that says which trees this process is working on. A line is written before the work and blanked after it.
// Nothing is synced: what a process has written outlasts its death, and no input can end the machine.
// The first line names the process's life.
type marks struct {
	file *os.File

	mu    sync.Mutex
	lines int64
	free  []int64
}

// parseMarks gives the life that left a file, and the work that it had in hand, by tree. It passes over any damaged line.
func parseMarks(content []byte) (life string, working map[string]index.Work) {
	lines := strings.Split(string(content), "\n")
	working = map[string]index.Work{}
	for _, line := range lines[1:] {
		var tree string
		var work index.Work
		if _, err := fmt.Sscan(line, &tree, &work); err != nil || work < index.Reading || work > index.Moving {
			continue
		}
		// Of two kinds at once, the one that refuses less is tried first.
		working[tree] = max(working[tree], work)
	}
	return strings.TrimSpace(lines[0]), working
}

// newMarks begins a life in a file. It writes over what is there, which needs no room on the disk.
func newMarks(file *os.File, size int) *marks {
	m := &marks{file: file, lines: int64(max(size/markSize, 4096/markSize))}
	for line := m.lines - 1; line > 0; line-- {
		m.write(line, "")
		m.free = append(m.free, line)
	}
	m.write(0, rand.Text())
	return m
}

// write gives no error, since work must go on where its crash cannot be counted, as on a full disk.
func (m *marks) write(line int64, text string) {
	_, _ = m.file.WriteAt(fmt.Appendf(nil, "%-*.*s\n", markSize-1, markSize-1, text), line*markSize)
}

// mark notes some work until done is called.
func (m *marks) mark(tree string, work index.Work) (done func()) {
	line := m.take()
	m.write(line, fmt.Sprintf("%s %d", tree, work))
	return func() {
		m.write(line, "")
		m.mu.Lock()
		defer m.mu.Unlock()
		m.free = append(m.free, line)
	}
}

func (m *marks) take() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.free) == 0 {
		m.lines++
		return m.lines - 1
	}
	last := len(m.free) - 1
	line := m.free[last]
	m.free = slices.Delete(m.free, last, last+1)
	return line
}

// close leaves no mark, whatever is still under way: a stop is no crash.
func (m *marks) close() error {
	if err := m.file.Close(); err != nil {
		return err
	}
	return os.RemoveAll(m.file.Name())
}
