package ledger

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger/chunks"
	"behest/internal/record/entry"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

// bytesDigest is what a bytes value has under `$bytes`. No payload begins as its text does, so it is never an entry's digest.
func bytesDigest(key keys.Key, b value.Bytes, content []byte) string {
	mac := hmac.New(sha256.New, key[:])
	fmt.Fprintf(mac, "bytes\n%s\n%s\n%t\n", b.Type, b.Name, b.Scrubbed)
	mac.Write(content)
	return hex.EncodeToString(mac.Sum(nil))
}

// Incoming is content that is ready to be stored in one tree.
type Incoming struct {
	Value    value.Bytes
	prepared *chunks.Prepared
}

// PrepareBytes does the costly part of storing content that has been cleaned, and holds no lock.
func (l *Ledger) PrepareBytes(id string, a operation.Attachment) (*Incoming, error) {
	h, err := l.openLiveHead(id)
	if err != nil {
		return nil, err
	}
	b := value.Bytes{Size: len(a.Data), Type: a.Type, Name: a.Name, Scrubbed: a.Scrubbed}
	b.Digest = bytesDigest(h.digests, b, a.Data)
	return &Incoming{Value: b, prepared: h.chunks.Prepare(a.Data)}, nil
}

func (v *View) openLiveHead(id string) (head, error) {
	h, err := v.openHead(id)
	if err == nil && h.erased() {
		return h, erasedRun(entry.RunID(id))
	}
	return h, err
}

// Receive stores content, and records that the subject's run holds its value. Append what mentions that in the same transaction.
func (tx *Tx) Receive(subject entry.Subject, in *Incoming) {
	subject.Kind = entry.BytesReceived
	if stored := tx.Tree.Contents[in.Value.Digest]; stored != nil {
		tx.Append(subject, &stored.Received)
		return
	}
	ref := in.prepared.Write(tx)
	tx.Append(subject, &entry.Received{Value: in.Value, Chunks: ref.Bytes()})
}

// CopyBytes writes the content of a value that a tree has received, in little memory. The caller answers for
// who may have it. After an error, w may have had a part.
func (v *View) CopyBytes(w io.Writer, id string, received entry.Received) error {
	h, err := v.openLiveHead(id)
	if err != nil {
		return err
	}
	return h.copyBytes(w, v.db, id, received)
}

// CopyMemory is the most bytes of a content that [View.CopyBytes] holds at a time.
const CopyMemory = chunks.CopyMemory

func (k treeKeys) copyBytes(w io.Writer, q store.Querier, id string, received entry.Received) error {
	ref, err := chunks.ParseRef(received.Chunks)
	if err != nil {
		return err
	}
	err = k.chunks.Copy(w, q, ref)
	if !errors.Is(err, chunks.ErrDamaged) {
		return err
	}
	if erasedSince(q, id) {
		return erasedRun(entry.RunID(id))
	}
	return fmt.Errorf("the content of bytes %s of tree %s was altered: %w", received.Value.Digest, id, err)
}

// contentOf gives the content that a record has received, for an export. It gives nil for any other record.
func (k treeKeys) contentOf(q store.Querier, r *Record) ([]byte, error) {
	if r.Kind != entry.BytesReceived || r.Payload == nil {
		return nil, nil
	}
	var received entry.Received
	if err := value.Decode(r.Payload, &received); err != nil {
		return nil, err
	}
	content := bytes.NewBuffer(make([]byte, 0, received.Value.Size))
	if err := k.copyBytes(content, q, r.Tree, received); err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

// isContentOf reports whether content is what the payload of a [entry.BytesReceived] names.
func isContentOf(key keys.Key, payload, content []byte) bool {
	var received entry.Received
	if err := value.Decode(payload, &received); err != nil {
		return false
	}
	b := received.Value
	return b.Size == len(content) && b.Digest == bytesDigest(key, b, content)
}
