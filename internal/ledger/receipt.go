package ledger

import (
	"errors"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// receiptMark is the first line of a signed receipt. That of a checkpoint is the key's name, so neither passes for the other.
const receiptMark = "behest receipt\n"

// SignReceipt signs one line of text with the key that signs checkpoints.
func (l *Ledger) SignReceipt(line string) (string, error) {
	signed, err := note.Sign(&note.Note{Text: receiptMark + line + "\n"}, l.signer)
	return string(signed), err
}

// OpenReceipt gives the line that a key signed.
func OpenReceipt(signed, publicKey string) (string, error) {
	text, _, err := openNote(signed, publicKey)
	if err != nil {
		return "", err
	}
	line, isReceipt := strings.CutPrefix(text, receiptMark)
	if !isReceipt {
		return "", errors.New("what is signed is not a receipt")
	}
	return strings.TrimSuffix(line, "\n"), nil
}
