package folders

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"behest/internal/kernel/value"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

// A slot has the copies of one person's task in its folders, for one run at a time. The first slot
// of each such project also has its kept state. The others serve runs that cannot have that.
type slot struct {
	name, dir string
	label
}

// label is what is known of a slot between runs.
type label struct {
	Person  string    `json:"person"`
	Task    string    `json:"task"`
	Folders []string  `json:"folders"`
	Run     string    `json:"run"`
	Used    time.Time `json:"used"`
	// Terms are those of the last run that had its kept state. They are nil if none has.
	Terms *terms `json:"terms,omitempty"`
}

func (s *slot) labelPath() string    { return filepath.Join(s.dir, "label.json") }
func (s *slot) home() string         { return filepath.Join(s.dir, "home") }
func (s *slot) copies() string       { return filepath.Join(s.dir, "copies") }
func (s *slot) copyDir(n int) string { return filepath.Join(s.copies(), strconv.Itoa(n)) }

func (s *slot) save() error {
	text, err := json.Marshal(s.label)
	if err != nil {
		return err
	}
	return writeWhole(s.labelPath(), text)
}

// keepsState reports whether a sandbox has any state to keep between runs.
func keepsState(s *act.Sandbox) bool { return s.Home == act.HomeProject || len(s.Private) > 0 }

// projectFolders are those by which a task's runs share a slot.
func projectFolders(s *act.Sandbox) []string {
	return slices.Sorted(slices.Values(slices.Concat(s.Write, s.Direct)))
}

// slotName names the nth slot of a project. What a key or a schedule issues has slots of its own.
func slotName(person string, task *entry.Issued, n int) string {
	s := task.Sandbox
	project := value.Text([]any{person, task.Via, task.ViaID, task.ProjectTask(), copied(s), s.Direct})
	return fmt.Sprintf("%.12s-%d", value.Digest(project), n)
}

// slots knows who has each slot.
type slots struct {
	dir string

	mu      sync.Mutex
	holders map[string]string
}

func newSlots(dir string) *slots { return &slots{dir: dir, holders: map[string]string{}} }

// claim gives a slot to a run if it is free, and says who then has it.
func (all *slots) claim(name, run string) (holder string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.holders[name] == "" {
		all.holders[name] = run
	}
	return all.holders[name]
}

// claimFree takes a slot only if nobody has it.
func (all *slots) claimFree(name, holder string) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.holders[name] != "" {
		return false
	}
	all.holders[name] = holder
	return true
}

func (all *slots) holder(name string) string {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.holders[name]
}

func (all *slots) free(name string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.holders, name)
}

// read gives a slot with an empty label if it is new, or if its label cannot be read. Its state is then no run's to inherit.
func (all *slots) read(name string) *slot {
	s := &slot{name: name, dir: filepath.Join(all.dir, name)}
	text, err := os.ReadFile(s.labelPath())
	if err != nil || json.Unmarshal(text, &s.label) != nil {
		s.label = label{}
	}
	return s
}

// list gives all slots, the most recently used first.
func (all *slots) list() []*slot {
	var list []*slot
	for _, name := range namesIn(all.dir) {
		list = append(list, all.read(name))
	}
	slices.SortFunc(list, func(a, b *slot) int { return b.Used.Compare(a.Used) })
	return list
}
