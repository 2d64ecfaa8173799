package ledger

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// frontier is all that is needed to extend an RFC 6962 Merkle log: the roots of
// its complete subtrees, largest first.
type frontier struct {
	Size  int64       `json:"size"`
	Roots []tlog.Hash `json:"roots"`
}

func (f *frontier) add(hash tlog.Hash) {
	for n := f.Size; n&1 == 1; n >>= 1 {
		last := len(f.Roots) - 1
		hash = tlog.NodeHash(f.Roots[last], hash)
		f.Roots = f.Roots[:last]
	}
	f.Roots = append(f.Roots, hash)
	f.Size++
}

func (f *frontier) root() tlog.Hash {
	if len(f.Roots) == 0 {
		return sha256.Sum256(nil)
	}
	root := f.Roots[len(f.Roots)-1]
	for _, left := range slices.Backward(f.Roots[:len(f.Roots)-1]) {
		root = tlog.NodeHash(left, root)
	}
	return root
}

// checkpoint is a signed note: the log's name, size and root, then any more lines.
type checkpoint struct {
	size int64
	root string
	more []string
}

func (l *Ledger) sign(f *frontier, more ...string) (string, error) {
	lines := append([]string{l.signer.Name(), strconv.FormatInt(f.Size, 10), f.root().String()}, more...)
	signed, err := note.Sign(&note.Note{Text: strings.Join(lines, "\n") + "\n"}, l.signer)
	return string(signed), err
}

// openNote gives the text that a key signed, and the key's name.
func openNote(signed, publicKey string) (text, name string, err error) {
	verifier, err := note.NewVerifier(publicKey)
	if err != nil {
		return "", "", fmt.Errorf("%q is not a public key", publicKey)
	}
	opened, err := note.Open([]byte(signed), note.VerifierList(verifier))
	if err != nil {
		return "", "", fmt.Errorf("it is not signed by %s: %w", verifier.Name(), err)
	}
	// Base64 has several spellings of one signature, and a changed byte must never verify.
	if _, err := base64.StdEncoding.Strict().DecodeString(opened.Sigs[0].Base64); err != nil {
		return "", "", fmt.Errorf("it is not signed by %s: %w", verifier.Name(), err)
	}
	return opened.Text, verifier.Name(), nil
}

func openCheckpoint(signed, publicKey string) (c checkpoint, err error) {
	text, name, err := openNote(signed, publicKey)
	if err != nil {
		return c, err
	}
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	if len(lines) < 3 || lines[0] != name {
		return c, errors.New("it is not a checkpoint of this log")
	}
	size, err := strconv.ParseInt(lines[1], 10, 64)
	return checkpoint{size: size, root: lines[2], more: lines[3:]}, err
}

func (c checkpoint) covers(f *frontier) bool { return c.size == f.Size && c.root == f.root().String() }
