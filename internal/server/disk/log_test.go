package disk

import (
	"bytes"
	"os"
	"testing"

	"behest/internal/server/home"
)

func TestALongLogIsSetAsideUnderItsWriter(t *testing.T) {
	h := home.Home(t.TempDir())
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	log, err := os.OpenFile(h.Path(home.Log), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(err)
	defer log.Close()
	must(log.Truncate(MaxLog))
	for _, line := range []string{"last", "next"} {
		must(shortenLog(h))
		_, err := log.WriteString(line)
		must(err)
	}
	now, err := os.ReadFile(h.Path(home.Log))
	must(err)
	old, err := os.ReadFile(h.Path(home.OldLog))
	must(err)
	if string(now) != "next" || len(old) != MaxLog || !bytes.HasSuffix(old, []byte("last")) {
		t.Errorf("the log has %d bytes, and the old one %d", len(now), len(old))
	}
}
