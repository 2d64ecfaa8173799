// Package keys derives every key of a home from its one master key. Start at [Master].
package keys

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Key is 256 secret bits.
type Key [32]byte

// New makes a random key.
func New() (k Key) {
	_, _ = rand.Read(k[:]) // It never fails.
	return k
}

// Text is the key in hexadecimal.
func (k Key) Text() string { return hex.EncodeToString(k[:]) }

// Sum is the HMAC-SHA256 of data.
func (k Key) Sum(data []byte) []byte {
	mac := hmac.New(sha256.New, k[:])
	mac.Write(data)
	return mac.Sum(nil)
}

// For derives an independent key for one purpose.
func (k Key) For(purpose string) Key { return Key(k.Sum([]byte("behest/" + purpose))) }

// Box encrypts with AES-256-GCM.
type Box struct{ aead cipher.AEAD }

// Box makes the key's box.
func (k Key) Box() Box {
	// Neither can fail with a key of this size.
	block, _ := aes.NewCipher(k[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return Box{aead}
}

// Seal encrypts plain so that it opens only under the same name.
func (b Box) Seal(name string, plain []byte) []byte {
	return b.aead.Seal(nil, nil, plain, []byte(name))
}

// Open undoes Seal.
func (b Box) Open(name string, sealed []byte) ([]byte, error) {
	plain, err := b.aead.Open(nil, nil, sealed, []byte(name))
	if err != nil {
		return nil, fmt.Errorf("%s was altered, or was encrypted under another master key", name)
	}
	return plain, nil
}
