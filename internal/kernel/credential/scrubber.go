package credential

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// Scrubber removes known secrets from text. The zero value knows none. It is safe for concurrent use.
type Scrubber struct {
	mu sync.RWMutex
	// marks holds, for each form of each secret, what replaces it.
	marks    map[string]string
	replacer *strings.Replacer
}

// Add has each of a secret's [Forms] replaced by mark.
func (s *Scrubber) Add(secret, mark string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.marks == nil {
		s.marks = map[string]string{}
	}
	for _, form := range Forms(secret) {
		s.marks[form] = mark
	}
	// Longest first, so that a secret which begins with another goes whole.
	longest := slices.SortedFunc(maps.Keys(s.marks), func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, form := range longest {
		pairs = append(pairs, form, s.marks[form])
	}
	s.replacer = strings.NewReplacer(pairs...)
}

// Forget drops the secrets that have a mark, but for some. They are still replaced until the next Add.
func (s *Scrubber) Forget(mark string, except []string) {
	kept := map[string]bool{}
	for _, secret := range except {
		for _, form := range Forms(secret) {
			kept[form] = true
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.marks, func(form, its string) bool { return its == mark && !kept[form] })
}

// Knows reports whether a secret has been added.
func (s *Scrubber) Knows(secret string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.marks[secret] != ""
}

// Scrub replaces every known secret in text with its mark. Text that merely looks like a secret passes.
func (s *Scrubber) Scrub(text string) string {
	s.mu.RLock()
	replacer := s.replacer
	s.mu.RUnlock()
	if replacer == nil {
		return text
	}
	return replacer.Replace(text)
}

// Unfinished reports whether text ends in the beginning of a known secret, so
// that a stream must see what follows before it can be scrubbed.
func (s *Scrubber) Unfinished(text string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for form := range s.marks {
		for i := max(0, len(text)-len(form)+1); i < len(text); i++ {
			if text[i] == form[0] && strings.HasPrefix(form, text[i:]) {
				return true
			}
		}
	}
	return false
}
