package workspace

import (
	"bufio"
	"encoding/gob"
	"errors"
	"os"
	"strings"
)

// node is what is known of one path.
type node struct {
	// First is the path's base, unless the record has a later one.
	First Version
	// Seen has each side's sight. A private path has only the real side's: the one that the copy last followed.
	Seen     [2]sight
	Children map[string]*node

	// differs says that the last look found a change of the agent's.
	differs bool
	// found is what the survey saw in the real folder.
	found sight
}

// child gives the node of a name in the folder, which it adds if need be.
func (n *node) child(name string) *node {
	if n.Children[name] == nil {
		n.adopt(name, &node{})
	}
	return n.Children[name]
}

func (n *node) adopt(name string, child *node) {
	if n.Children == nil {
		n.Children = map[string]*node{}
	}
	n.Children[name] = child
}

func (n *node) at(path string) *node {
	for name := range strings.SplitSeq(path, "/") {
		n = n.child(name)
	}
	return n
}

// empty reports whether there is nothing to remember.
func (n *node) empty() bool {
	if len(n.Children) > 0 || n.differs || n.First.Type != None {
		return false
	}
	return n.Seen[realSide].Stamp.Type == None && n.Seen[copySide].Stamp.Type == None
}

// index saves the next Open from reading files. It may be outdated at any time, since a sight is only believed with its stamp.
type index struct {
	// Layout is the real folder and the rules that decide what is copied. With others, the index is of no use.
	Layout string
	Top    *node
	// Repositories has the folders that held a ".git" when the copy was made.
	Repositories []string
}

// readIndex gives nil if there is no index that can be used.
func readIndex(path, layout string) *index {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	var x index
	err = gob.NewDecoder(bufio.NewReader(f)).Decode(&x)
	if err != nil || x.Layout != layout || x.Top == nil {
		return nil
	}
	return &x
}

func (x *index) write(path string) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(gob.NewEncoder(f).Encode(x), f.Close()); err != nil {
		return err
	}
	step("index written")
	return os.Rename(f.Name(), path)
}
