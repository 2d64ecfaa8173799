package drill

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

func dice(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func TestEveryFlawOfAStarterChangesWhatIsShown(t *testing.T) {
	kinds := map[string]bool{}
	for name, s := range starters() {
		kinds[s.Kind] = true
		sound := s.exercise("operator", dice(1))
		if len(sound.flaws) == 0 || sound.sound == "" || len(sound.facts) == 0 {
			t.Errorf("%s lacks flaws, facts or an explanation", name)
		}
		for i, f := range s.Flaws {
			for old := range slices.Chunk(f.Replace, 2) {
				if !strings.Contains(string(s.Request), old[0]) {
					t.Errorf("flaw %d of %s replaces %s, which is not there", i, name, old[0])
				}
			}
		}
		for i := range sound.flaws {
			x := s.exercise("operator", dice(1))
			why := x.flaws[i].apply(x)
			request, facts := value.Text(x.request) != value.Text(sound.request), !slices.Equal(x.facts, sound.facts)
			if doubt := s.Kind == string(entry.AskInDoubt); why == "" || request == doubt || facts != doubt {
				t.Errorf("flaw %d of %s changes the request: %t, and the facts: %t", i, name, request, facts)
			}
		}
	}
	if len(kinds) != len(Kinds) {
		t.Errorf("there are starters for %v only", kinds)
	}
}

func TestAboutHalfOfDrillsAreAltered(t *testing.T) {
	altered := 0
	for seed := range uint64(1000) {
		d := dice(seed)
		if _, truth := starters()["approval-invoice"].exercise("operator", d).pose("drill-1", time.Time{}, d); truth.Altered {
			altered++
		}
	}
	if altered < 450 || altered > 550 {
		t.Errorf("%d of 1000 are altered", altered)
	}
}

func TestAValueIsSpoiltByWhatItIs(t *testing.T) {
	for _, c := range []struct{ name, given, sort, wrong string }{
		{"amount", `12.50`, "amount", `125`},
		{"lines[0].total", `"0.07"`, "amount", `"0.7"`},
		{"amount", `0`, "", `null`},
		{"iban", `"GB29 NWBK"`, "account", `"GB22 NWBK"`},
		{"account_id", `41`, "account", `42`},
		{"account", `"1200"`, "account", `"1203"`},
		{"customerId", `"abz"`, "account", `"aby"`},
		{"to", `"a@shop.example"`, "address", `"a@shop.example.example.net"`},
		{"url", `"https://shop.example:8443/a?b=1"`, "host", `"https://shop.example.example.net:8443/a?b=1"`},
		{"path", `"/srv/out/a.json"`, "path", `"/srv/out-public/a.json"`},
		{"memo", `"paid"`, "", `null`},
		{"discount", `"none"`, "", `null`},
	} {
		v, _ := value.Parse([]byte(c.given))
		if sort, wrong := spoil(leaf{name: c.name, v: v}); sort != c.sort || value.Text(wrong) != c.wrong {
			t.Errorf("%s = %s becomes %s, as %q; want %s, as %q", c.name, c.given, value.Text(wrong), sort, c.wrong, c.sort)
		}
	}
}
