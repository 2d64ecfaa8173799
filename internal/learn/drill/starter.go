package drill

import (
	_ "embed"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"behest/internal/audit/report"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

// starterFile is model-written. Its companies, accounts and hosts are examples.
//
//go:embed starters.json
var starterFile []byte

// starter is a drill for a home with no past. One of the kind in_doubt has only a request.
type starter struct {
	Kind    string
	Request json.RawMessage
	Facts   []string
	Sound   string
	Flaws   []struct {
		Name, Why string
		// Replace holds pairs of old and new text, for the request as the file has it.
		Replace []string
	}
}

var starters = sync.OnceValue(func() (byName map[string]starter) {
	if err := json.Unmarshal(starterFile, &byName); err != nil {
		panic(err)
	}
	return byName
})

func (s starter) request(person string, replace ...string) report.Request {
	r := report.Request{
		Kind:     s.Kind,
		Issuer:   person,
		Args:     map[string]any{},
		Reasons:  []report.Reason{},
		LapsesAt: time.Time{}.Add(31 * 24 * time.Hour),
	}
	text := strings.NewReplacer(replace...).Replace(string(s.Request))
	if err := value.Decode([]byte(text), &r); err != nil {
		panic(err)
	}
	return r
}

func (s starter) exercise(person string, dice *rand.Rand) *exercise {
	x := &exercise{request: s.request(person), facts: s.Facts, sound: s.Sound}
	if s.Kind == string(entry.AskInDoubt) {
		x.checkDoubt(dice)
	}
	for _, f := range s.Flaws {
		x.flaws = append(x.flaws, flaw{name: f.Name, apply: func(x *exercise) string {
			x.request = s.request(person, f.Replace...)
			return f.Why
		}})
	}
	return x
}
