package load

import (
	"io"
	"os"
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
