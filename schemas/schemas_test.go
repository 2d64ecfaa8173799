package schemas_test

import (
	"bytes"
	"flag"
	"os"
	"testing"

	"behest/schemas"
)

var update = flag.Bool("update", false, "write the published schemas afresh")

func TestThePublishedSchemasAreCurrent(t *testing.T) {
	for _, name := range schemas.Names {
		path := name + ".schema.json"
		want, err := schemas.JSON(name)
		if err == nil && *update {
			err = os.WriteFile(path, want, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Errorf("%s is not what definitions.yaml gives; run `make schemas`", path)
		}
	}
}
