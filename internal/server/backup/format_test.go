package backup

import (
	"bytes"
	"io"
	"strings"
	"testing"
)

// draft reads as a database, and keeps what is appended to it.
type draft struct {
	io.Reader
	io.Writer
}

func packed(database string, files map[string][]byte) ([]byte, error) {
	file := bytes.NewBufferString(database)
	err := finish(draft{strings.NewReader(database), file}, manifest{Files: files})
	return file.Bytes(), err
}

func FuzzOnlyTheBackupThatWasWrittenUnpacks(f *testing.F) {
	whole, err := packed("a database", map[string][]byte{"token": []byte("a token")})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(whole)
	for i := range whole {
		altered := bytes.Clone(whole)
		altered[i] ^= 0x80
		f.Add(altered)
		f.Add(whole[:i])
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		var database strings.Builder
		m, err := unpack(bytes.NewReader(file), int64(len(file)), &database)
		if (err == nil) != bytes.Equal(file, whole) {
			t.Fatalf("%q gave %v", file, err)
		}
		if err == nil && (database.String() != "a database" || string(m.Files["token"]) != "a token") {
			t.Errorf("it holds %q and %+v", &database, m)
		}
	})
}

func TestTheLimitOnAHomesOtherFiles(t *testing.T) {
	const most = maxManifest / 4 * 3
	for size, fits := range map[int]bool{most - 100: true, most: false} {
		file, err := packed("", map[string][]byte{"large": make([]byte, size)})
		if err == nil {
			_, err = unpack(bytes.NewReader(file), int64(len(file)), io.Discard)
		}
		if (err == nil) != fits {
			t.Errorf("%d bytes gave %v", size, err)
		}
	}
}

func TestAManifestNamesNoFileOutsideTheHomeOrOfItsServer(t *testing.T) {
	for name, may := range map[string]bool{
		"master.key": true, "apis/bank.json": true,
		"../master.key": false, "/master.key": false, "behest.db-wal": false, "./restored": false, "node.json": false, "": false,
	} {
		if mayHold(name) != may {
			t.Errorf("%q may be held: %t", name, !may)
		}
	}
}
