package workspace

import "slices"

// recoverSwap ends the swap that a kill or an error left under way, if any.
func (r *Record) recoverSwap() error {
	if r.swap == nil {
		return nil
	}
	w := &swapper{swap: *r.swap, record: r, name: nameOf(r.swap.Path)}
	open := w.openInReal
	if w.Stage != "" {
		open = w.openInCopy
	}
	err := open()
	defer w.parent.close()
	defer w.stage.close()
	if absent(err) {
		return r.write(update{SwapEnded: true})
	}
	if err != nil {
		return err
	}
	if w.Decided {
		return w.clear()
	}
	err = w.conclude()
	if r.swap == nil {
		// It has ended, and an error only says why it was taken back.
		return nil
	}
	return err
}

// openInReal opens the folder of a swap in the real one. If the person has moved that folder, it is found by the temporary name.
func (w *swapper) openInReal() error {
	root, err := openDir(w.Root, false)
	if err != nil {
		return err
	}
	defer root.close()
	folder := parentOf(w.Path)
	parent, _ := root.walk(folder)
	st, _ := parent.stat("")
	parent.close()
	if st.Inode != w.Parent {
		if moved, found := root.find(w.Temp, ""); found {
			folder = moved
		}
	}
	w.parent, err = root.walk(folder)
	if err != nil {
		return err
	}
	w.stage, err = root.walk(folder)
	return err
}

// find gives the folder that holds name. It looks in d, which is at path, and in all below that can be read.
func (d *dir) find(name, path string) (string, bool) {
	names, _ := d.names()
	if slices.Contains(names, name) {
		return path, true
	}
	for _, inner := range names {
		if tooDeep(join(path, inner)) {
			continue
		}
		sub, err := d.sub(inner)
		if err != nil {
			continue
		}
		folder, found := sub.find(name, join(path, inner))
		sub.close()
		if found {
			return folder, true
		}
	}
	return "", false
}

// openInCopy opens the folders of a swap in the copy. If the agent has moved the path's, what must go back goes to the top.
func (w *swapper) openInCopy() error {
	var err error
	w.stage, err = openDir(w.Stage, true)
	if err != nil {
		return err
	}
	w.parent, err = w.openParent()
	if absent(err) {
		w.name = keptName(w.name)
		w.parent, err = openDir(w.Root, true)
	}
	return err
}

func (s swap) openParent() (*dir, error) {
	root, err := openDir(s.Root, s.Stage != "")
	if err != nil {
		return nil, err
	}
	defer root.close()
	return root.walk(parentOf(s.Path))
}
