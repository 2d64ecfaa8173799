//go:build !unix

package broker

import (
	"errors"
	"os"
)

func socketPair() (ours, theirs *os.File, err error) {
	return nil, nil, errors.New("this system has no sandbox")
}
