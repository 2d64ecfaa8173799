package pattern_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"behest/internal/kernel/pattern"
	"behest/internal/kernel/work"
)

// agree holds both kinds of match to package regexp's.
func agree(t *testing.T, source, text string) {
	t.Helper()
	part, err := pattern.Match(source, text, work.Standard("it"))
	if errors.Is(err, work.ErrLimit) {
		return
	}
	re, want := regexp.Compile(source)
	if (err == nil) != (want == nil) {
		t.Fatalf("%q gives %v, want %v", source, err, want)
	}
	if err != nil {
		return
	}
	if part != re.MatchString(text) {
		t.Fatalf("%q matches a part of %q: %v", source, text, part)
	}
	all, err := pattern.MatchWhole(source, text, work.Standard("it"))
	anchored, unclosed := regexp.Compile(`\A(?:` + source + `)\z`)
	if err == nil && unclosed == nil && all != anchored.MatchString(text) {
		t.Fatalf("%q matches all of %q: %v", source, text, all)
	}
}

func TestMatchingAgreesWithPackageRegexp(t *testing.T) {
	tokens := strings.Fields(`a a b b ab é K . \n | | ( ) (?: (?i) (?s) (?m) * + ? *? {2} {0,2} {1,} ^ $ \A \z \b \B [a-b] [^a] \pL \w \x{fffd} () (a|b)`)
	letters := []string{"a", "a", "b", "é", "É", "k", "\u212a", "\n", " ", "\xff"}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from []string, most int) (text string) {
		for range random.IntN(most + 1) {
			text += from[random.IntN(len(from))]
		}
		return text
	}
	for range 5000 {
		source := pick(tokens, 6)
		for range 5 {
			agree(t, source, pick(letters, 6))
		}
	}
}

func FuzzMatch(f *testing.F) {
	f.Add(`^(a|ab)*\b(?i:c){2,3}$`, "abaCc")
	f.Add(`ab\B`, "ab abc")
	f.Fuzz(agree)
}

func TestTheLimitOfAPatternsSize(t *testing.T) {
	const repeat = 1002 // the size of a{1000}
	within := strings.Repeat("a{1000}", pattern.MaxSize/repeat) + strings.Repeat("b", pattern.MaxSize%repeat)
	if err := pattern.Check(within, work.Standard("it")); err != nil {
		t.Error(err)
	}
	if err := pattern.Check(within+"b", work.Standard("it")); !strings.Contains(fmt.Sprint(err), "limit of 25000") {
		t.Errorf("one past the limit: %v", err)
	}
}

func TestTheLimitOfAGlobsChoices(t *testing.T) {
	within := strings.Repeat("{0,1,2,3,4,5,6,7,8,9}", 4)
	if err := pattern.CheckGlob(within); err != nil {
		t.Error(err)
	}
	if err := pattern.CheckGlob("{a," + within[1:]); !strings.Contains(fmt.Sprint(err), "limit of 10000") {
		t.Errorf("one more choice: %v", err)
	}
}

type attempt struct {
	match        func(source, text string, budget *work.Budget) (bool, error)
	source, text string
}

var costly = map[string]attempt{
	"threads":      {pattern.MatchWhole, strings.Repeat("(.*a){1000}", 4) + "b", strings.Repeat("a", 20_000)},
	"classes":      {pattern.Match, `\pL{1000}0`, strings.Repeat("é", 500_000)},
	"repeats":      {pattern.Match, strings.Repeat("a{1000}", 3000), ""},
	"tables":       {pattern.Match, strings.Repeat(`\pL`, 20_000), ""},
	"ranges":       {pattern.Match, "(?i)" + strings.Repeat("[B-\U0001e942]", 1000), ""},
	"braces":       {pattern.Glob, strings.Repeat("{a,a}", 60) + "b", strings.Repeat("a", 61)},
	"empty braces": {pattern.Glob, strings.Repeat("{}", 100_000), "a"},
	"a star":       {pattern.Glob, "*" + strings.Repeat("a", 100_000) + "b", strings.Repeat("a", 900_000)},
}

func TestWhatIsCostlyIsStoppedBeforeItTakesMemory(t *testing.T) {
	for name, c := range costly {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		matched, err := c.match(c.source, c.text, work.Standard("it"))
		runtime.ReadMemStats(&after)
		if took := after.TotalAlloc - before.TotalAlloc; matched || !errors.Is(err, work.ErrLimit) || took > 16<<20 {
			t.Errorf("%s: %v, %v, after %d MiB", name, matched, err, took>>20)
		}
	}
}

func TestAMatchIsChargedForWhatItTries(t *testing.T) {
	budget := work.Standard("it")
	for row := range 100_000 {
		if matched, err := pattern.MatchWhole(`[\w ]{1,255}`, "the name of a supplier", budget); !matched {
			t.Fatalf("row %d: %v", row, err)
		}
	}
}

func TestTheChargeIsTheSameFromTheCache(t *testing.T) {
	first, second := work.Standard("it"), work.Standard("it")
	for _, budget := range []*work.Budget{first, second} {
		if matched, err := pattern.Match(`only here\d{3}`, "only here123", budget); !matched {
			t.Fatal(err)
		}
	}
	if a, b := fmt.Sprint(first.Spent()), fmt.Sprint(second.Spent()); a != b {
		t.Errorf("%s at first, and then %s", a, b)
	}
}

func BenchmarkTheWorstPatterns(b *testing.B) {
	for name, c := range costly {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = c.match(c.source, c.text, work.Standard("it"))
			}
		})
	}
}
