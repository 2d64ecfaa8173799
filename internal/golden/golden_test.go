package golden

import (
	"testing"
	"time"
)

func TestShapeFollowsEncodingJSON(t *testing.T) {
	type embedded struct{ At time.Time }
	type node struct {
		Untagged string
		Tagged   []byte `json:"tagged,omitempty"`
		Skipped  int    `json:"-"`
		embedded
		Children map[string]*node `json:"children"`
		hidden   bool
	}
	want := `$: object
$.Untagged: string
$.tagged: base64 omitempty
$.At: time
$.children: map by string
$.children.*: as $ nullable
`
	if got := Shape(node{hidden: true}); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestDifferenceShowsWhatWentAndWhatCame(t *testing.T) {
	if got := difference("a\nb\nb\n", "a\nb\nc\n"); got != "- b\n+ c\n" {
		t.Errorf("got %q", got)
	}
}
