package load

import (
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read gives a file's text, or enough of it to show that it is past [MaxFile].
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, MaxFile+1))
}

// Text is a file as the ledger holds it: in UTF-8, though it may have been saved as UTF-16.
func Text(file []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	return string(text)
}
