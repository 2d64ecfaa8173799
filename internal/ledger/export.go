package ledger

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

// exportLine is one line of an export. The first has Export and PublicKey, and the last Checkpoint.
type exportLine struct {
	Export    int    `json:"export,omitempty"`
	PublicKey string `json:"public_key,omitempty"`

	Entry   json.RawMessage `json:"entry,omitempty"`
	Payload json.RawMessage `json:"payload,omitempty"`
	// Content is that of the bytes value which the entry received.
	Content []byte `json:"content,omitempty"`
	// DigestKey comes with a tree's first entry. It checks payloads, and decrypts nothing.
	DigestKey []byte `json:"digest_key,omitempty"`

	Checkpoint string `json:"checkpoint,omitempty"`
}

// fileLine is the line by which an export's checkpoint covers every line before it.
func fileLine(sum []byte) string { return fmt.Sprintf("export sha256:%x", sum) }

// Export writes the whole log as JSON Lines, ending with a checkpoint that covers all of it.
func (l *Ledger) Export(ctx context.Context, to io.Writer, payloads bool) error {
	if _, err := l.Seal(ctx); err != nil {
		return err
	}
	f, _, err := l.latest(l.store)
	if err != nil {
		return err
	}
	order, err := spans(l.store, `SELECT tree, first, last FROM log WHERE position < $1 ORDER BY position`, f.Size)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(to)
	sum := sha256.New()
	out := io.MultiWriter(buffered, sum)
	if err := writeLine(out, exportLine{Export: entry.Format, PublicKey: l.publicKey}); err != nil {
		return err
	}
	for _, s := range order {
		if err := l.exportSpan(out, s, payloads); err != nil {
			return err
		}
	}
	// The root is the one signed at sealing, so an entry edited since then fails verification.
	signed, err := l.sign(f, fileLine(sum.Sum(nil)))
	if err != nil {
		return err
	}
	if err := writeLine(out, exportLine{Checkpoint: signed}); err != nil {
		return err
	}
	return buffered.Flush()
}

func (l *Ledger) exportSpan(out io.Writer, s span, payloads bool) error {
	h, err := l.openHead(s.tree)
	if err != nil {
		return err
	}
	if !payloads {
		h.treeKeys = treeKeys{} // The tree is then read as if it had been erased.
	}
	return h.records(l.store, s, whole, func(r *Record) error {
		line := exportLine{Entry: r.Line, Payload: r.Payload}
		line.Content, err = h.contentOf(l.store, r)
		if errors.Is(err, ErrErased) {
			line.Payload = nil // An erasure has overtaken the export.
		} else if err != nil {
			return err
		}
		if r.Seq == 1 && !h.absent() {
			line.DigestKey = h.digests[:]
		}
		return writeLine(out, line)
	})
}

func writeLine(out io.Writer, line exportLine) error {
	data, err := value.Encode(line)
	if err != nil {
		return err
	}
	// Encoding drops white space, which would hide an edit that added some.
	if !bytes.Contains(data, line.Entry) {
		return fmt.Errorf("an entry was altered: %s", value.Brief(line.Entry))
	}
	_, err = out.Write(append(data, '\n'))
	return err
}
