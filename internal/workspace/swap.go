package workspace

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
)

// swap replaces one version by another, on either side, so that no write which races it is lost:
//
//  1. The journal names the swap.
//  2. The new version is made under a temporary name, and the journal gets its inode.
//  3. The two names trade places.
//  4. What came out is read. If it is not the old version, or is open for writing, it goes back.
//  5. The journal gets the outcome, and the temporary name is removed.
//
// The inode under the temporary name tells how far a swap came, so steps 4 and 5 are the same after a kill.
type swap struct {
	// Root is the real folder or the copy, and Path is relative to it.
	Root, Path string
	// Stage is the folder that has Temp. It is out of the agent's reach for a copy, and empty for the real folder, where Temp
	// lies beside Path.
	Stage, Temp string
	Old, New    Version
	// Parent is the inode of the folder that holds Path, and Inode that of the new version, once it is whole.
	Parent, Inode uint64
	// Then is the update to make if the swap succeeds.
	Then    update
	Decided bool
}

// inPlace reports whether one system call makes the swap safely: a folder's new mode, or its removal.
func (s swap) inPlace() bool {
	return s.Old.Type == Folder && (s.New.Type == Folder || s.New.Type == None)
}

// swapper is a swap with its folders open.
type swapper struct {
	swap
	record        *Record
	parent, stage *dir
	name          string
	// traded says that this process made the trade, and need not work out whether it happened.
	traded bool
}

// replace makes a swap in the folder parent. A new file's content comes from the file from. With owned, the new version gets
// its UID and GID. It gives errChanged, errBusy or errNotEmpty if it left things as they were because of somebody else.
func (r *Record) replace(ctx context.Context, s swap, parent, stage *dir, from *os.File, owned bool) error {
	if err := r.recoverSwap(); err != nil {
		return err
	}
	folder, err := parent.stat("")
	if err != nil {
		return err
	}
	s.Parent = folder.Inode
	s.Temp = tempName()
	w := &swapper{swap: s, record: r, parent: parent, stage: stage, name: nameOf(s.Path)}
	if err := w.save(update{}); err != nil {
		return err
	}
	if s.inPlace() {
		err := w.changeFolder()
		step("folder changed")
		return errors.Join(err, w.end(err == nil))
	}
	err = w.prepare(ctx, from, owned)
	if err == nil {
		err = w.trade(ctx)
	}
	if err != nil {
		return errors.Join(err, w.end(false))
	}
	w.traded = true
	step("traded")
	return w.conclude()
}

// save writes the swap as it stands, together with u.
func (w *swapper) save(u update) error {
	u.Swap = new(w.swap)
	return w.record.write(u)
}

func (w *swapper) changeFolder() error {
	if w.New.Type == None {
		return w.parent.removeFolder(w.name)
	}
	folder, err := w.parent.sub(w.name)
	if err != nil {
		return err
	}
	defer folder.close()
	return folder.setMode(w.New.Mode)
}

// prepare makes the new version under the temporary name.
func (w *swapper) prepare(ctx context.Context, from *os.File, owned bool) error {
	if w.New.Type == None {
		return nil
	}
	err := w.stage.make(w.Temp, w.New, owned, func(to *os.File) error {
		if err := copyVersion(ctx, to, from, w.New); err != nil {
			return err
		}
		if w.Stage == "" && w.Old.Type == File {
			w.inherit(to)
			startWriting(to)
		}
		return nil
	})
	if err != nil {
		return err
	}
	step("staged")
	st, err := w.stage.stat(w.Temp)
	if err != nil {
		return err
	}
	w.Inode = st.Inode
	return w.save(update{})
}

func (w *swapper) inherit(to *os.File) {
	old, _, err := w.parent.openFile(w.name)
	if err != nil {
		return
	}
	defer old.Close()
	copyAttributes(to, old)
}

// trade puts the new version at the path, and the old one under the temporary name. It looks first, so that it is rare for
// anything to have to go back.
func (w *swapper) trade(ctx context.Context) error {
	if err := w.parent.expect(ctx, w.name, w.Old); err != nil {
		return err
	}
	step("checked")
	var err error
	switch {
	case w.Old.Type == None:
		err = w.stage.move(w.Temp, w.parent, w.name)
	case w.New.Type == None:
		err = w.parent.move(w.name, w.stage, w.Temp)
	default:
		err = w.stage.exchange(w.Temp, w.parent, w.name)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		err = w.overwrite()
	}
	if absent(err) || errors.Is(err, fs.ErrExist) {
		return errChanged
	}
	return err
}

// overwrite stands in for an exchange on a file system that has none.
func (w *swapper) overwrite() error {
	var err error
	switch {
	case w.Old.Type == Folder:
		err = w.parent.removeFolder(w.name)
	case w.New.Type == Folder:
		err = w.parent.unlink(w.name)
	}
	if err != nil {
		return err
	}
	return w.stage.rename(w.Temp, w.parent, w.name)
}

// conclude finds out how the swap went, and ends it. It is not to be cancelled, so it takes no context.
func (w *swapper) conclude() error {
	temp, err := w.stage.stat(w.Temp)
	if err != nil {
		return err
	}
	at, err := w.parent.stat(w.name)
	if err != nil {
		return err
	}
	switch {
	case w.inPlace():
		return w.end(sight{Stamp: at}.version().Same(w.New))
	case w.New.Type != None && w.Inode == 0:
		return w.end(false)
	case temp.Type == None:
		return w.end(w.traded || w.New.Type != None && at.Inode == w.Inode)
	case temp.Inode == w.Inode:
		return w.abandon()
	}
	refusal := w.checkDisplaced()
	if refusal == nil {
		return w.end(true)
	}
	step("refused")
	back, err := w.putBack(at)
	if err != nil {
		return err
	}
	if back {
		step("put back")
		return errors.Join(refusal, w.abandon())
	}
	// The path has been written again since the trade, so both versions are somebody's.
	if err := w.setAside(); err != nil {
		return err
	}
	return w.end(true)
}

func (w *swapper) checkDisplaced() error {
	if w.Old.Type != File {
		return w.stage.expect(context.Background(), w.Temp, w.Old)
	}
	f, st, err := openUnchanged(context.Background(), w.stage, w.Temp, w.Old)
	if err != nil {
		return err
	}
	w.record.watchDisplaced(f, st, w.swap)
	return nil
}

// putBack returns what was displaced to its path, which has the stamp at, unless that holds something newer.
func (w *swapper) putBack(at stamp) (bool, error) {
	var err error
	switch {
	case at.Type == None:
		err = w.stage.move(w.Temp, w.parent, w.name)
	case at.Inode == w.Inode && w.untouched(w.parent, w.name):
		step("going back")
		err = w.stage.exchange(w.Temp, w.parent, w.name)
	default:
		return false, nil
	}
	if absent(err) || errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	return err == nil, err
}

// untouched reports whether name holds the new version's content. Its mode does not count, as a file system may not keep one.
func (w *swapper) untouched(d *dir, name string) bool {
	st, err := d.stat(name)
	if err != nil {
		return false
	}
	v := w.New
	v.Mode = st.Mode
	if v.Type != File {
		return d.expect(context.Background(), name, v) == nil
	}
	f, st, err := openUnchanged(context.Background(), d, name, v)
	if err != nil {
		return false
	}
	if name == w.Temp {
		w.record.watchDisplaced(f, st, w.swap)
		return true
	}
	return f.Close() == nil
}

// abandon ends a swap that did not happen. The new version may have been written to while it stood at the path.
func (w *swapper) abandon() error {
	temp, err := w.stage.stat(w.Temp)
	if err != nil {
		return err
	}
	if temp.Type != None && !w.untouched(w.stage, w.Temp) {
		if err := w.setAside(); err != nil {
			return err
		}
	}
	return w.end(false)
}

// setAside gives what is under the temporary name a lasting one, beside the path.
func (w *swapper) setAside() error {
	defer step("set aside")
	kept := keptName(w.name)
	slog.Warn("a file was written as it was replaced, and both versions are kept", "folder", w.Root, "path", w.Path, "beside it", kept)
	return w.stage.move(w.Temp, w.parent, kept)
}

// end records the outcome, and removes the temporary name.
func (w *swapper) end(succeeded bool) error {
	var outcome update
	if succeeded {
		outcome = w.Then
	}
	w.Decided = true
	w.Then = update{}
	if err := w.save(outcome); err != nil {
		// With a full disk, what never left the temporary name must still go.
		if !succeeded {
			err = errors.Join(err, w.removeTemp())
		}
		return err
	}
	return w.clear()
}

func (w *swapper) clear() error {
	if err := w.removeTemp(); err != nil {
		return err
	}
	step("cleared")
	return w.record.write(update{SwapEnded: true})
}

func (w *swapper) removeTemp() error {
	temp, err := w.stage.stat(w.Temp)
	switch {
	case err != nil || temp.Type == None:
		return err
	case temp.Type != Folder:
		return w.stage.unlink(w.Temp)
	}
	err = w.stage.removeFolder(w.Temp)
	if errors.Is(err, errNotEmpty) {
		return w.setAside()
	}
	return err
}
