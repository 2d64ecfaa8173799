package workspace

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
)

// step is called between any two writes whose order matters. Tests replace it, to kill the process or to race it there.
var step = func(string) {}

// header says whose record this is.
type header struct {
	ID string
	// Root is the real folder, with no link in its path. Only is the one file in it that the record is of, if any.
	Root, Only string
}

// update is one atomic write to a record. The journal is a gob stream of them, since gob keeps any bytes in a string.
// The names of the fields, here and in the types that they hold, are the stored form.
type update struct {
	Header *header
	// Entry and Base replace those of Path.
	Path  string
	Entry *entry
	Base  *Version
	// ForgetBase drops the base of Path, and ForgetBases those of all paths, when the copy is made anew.
	ForgetBase, ForgetBases bool
	// Swap replaces the swap that is under way, and SwapEnded drops it.
	Swap      *swap
	SwapEnded bool
}

// journal is the file of a record's updates. A gob stream cannot be added to by another encoder, so the first write of each
// process starts a new file, as does one after a failed write, or when most of the file is outdated.
type journal struct {
	path    string
	file    *os.File
	encoder *gob.Encoder
	length  int
}

// read gives each update. One that a kill or a loss of power cut short is the end.
func (j *journal) read(take func(update)) error {
	f, err := os.Open(j.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer f.Close()
	rest := bufio.NewReaderSize(f, 64<<10)
	decoder := gob.NewDecoder(rest)
	for {
		var u update
		err := decoder.Decode(&u)
		if err == nil {
			take(u)
			continue
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		}
		if _, failed := errors.AsType[*fs.PathError](err); failed || !onlyZeros(rest) {
			return fmt.Errorf("%s is damaged: %w", j.path, err)
		}
		return nil
	}
}

// onlyZeros reports whether nothing else is left to read, as in the part of a file that never reached the disk.
func onlyZeros(rest io.ByteReader) bool {
	for {
		b, err := rest.ReadByte()
		if err != nil || b != 0 {
			return errors.Is(err, io.EOF)
		}
	}
}

// outdated reports whether the next write must start a new file, for a state that takes live updates.
func (j *journal) outdated(live int) bool {
	return j.file == nil || j.length > 4*live+1000
}

// restart replaces the file by one that has only state.
func (j *journal) restart(state iter.Seq[update]) error {
	if err := j.close(); err != nil {
		return err
	}
	f, err := os.OpenFile(j.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(f)
	out := &struct{ io.Writer }{buffered}
	encoder := gob.NewEncoder(out)
	j.length = 0
	for u := range state {
		if err := encoder.Encode(u); err != nil {
			return errors.Join(err, f.Close())
		}
		j.length++
	}
	if err := errors.Join(buffered.Flush(), f.Sync()); err != nil {
		return errors.Join(err, f.Close())
	}
	step("journal rewritten")
	if err := os.Rename(f.Name(), j.path); err != nil {
		return errors.Join(err, f.Close())
	}
	out.Writer = f
	j.file = f
	j.encoder = encoder
	return nil
}

func (j *journal) append(u update) error {
	if err := j.encoder.Encode(u); err != nil {
		return errors.Join(err, j.close())
	}
	j.length++
	step("journal written")
	return nil
}

func (j *journal) flush() error {
	if j.file == nil {
		return nil
	}
	return j.file.Sync()
}

func (j *journal) close() error {
	if j.file == nil {
		return nil
	}
	err := j.file.Close()
	j.file = nil
	return err
}
