// Package storage knows which database a home uses, and whether the home, its master key and that database
// belong together. A server and a migration both ask before they open anything. Start at [ReadNode] and [Check].
package storage

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"behest/internal/kernel/value"
	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/server/home"
)

// Node is one server's own settings. A home on PostgreSQL keeps them, so that
// a bad or deleted operator's file cannot send it to another database.
type Node struct {
	config.Node
	// Token tells this home from one at the same path on a machine of the same name.
	Token string `json:"Token"`
	// Offered is the digest of what its operator's file last said to the fleet.
	Offered string `json:"Offered"`
}

// Has reports whether a home has a file.
func Has(h home.Home, name string) bool {
	_, err := os.Stat(h.Path(name))
	return err == nil
}

// ReadNode gives the settings in the operator's file or, where that is bad or missing, those that were kept.
func ReadNode(h home.Home) (Node, error) {
	n, err := readKept(h)
	if err != nil {
		return n, fmt.Errorf("%s cannot be read; remove it, and name the database in %s", h.Path(home.Node), home.Config)
	}
	file := source.File{Path: h.Path(home.Config)}
	file.Text, err = source.Read(file.Path)
	if err != nil {
		return n, nil //nolint:nilerr // The server says so, once it knows whether an earlier version is in force.
	}
	written, err := config.NodeOf(file)
	if err == nil {
		written.Database = cmp.Or(written.Database, n.Database)
		n.Node = written
		return n, nil
	}
	if n.Database != "" || Has(h, home.Database) {
		return n, nil
	}
	// There is no telling which database was meant, so all that is wrong with the file is reported at once.
	_, _ = file.Gather()
	user, _ := os.UserHomeDir()
	_, err = config.Load(file, user)
	return n, err
}

func readKept(h home.Home) (Node, error) {
	var n Node
	kept, err := os.ReadFile(h.Path(home.Node))
	if errors.Is(err, os.ErrNotExist) {
		return n, nil
	}
	if err != nil {
		return n, err
	}
	err = json.Unmarshal(kept, &n)
	return n, err
}

// Keep writes the settings into the home, giving them a token if they have none.
func (n *Node) Keep(h home.Home) error {
	n.Token = cmp.Or(n.Token, rand.Text())
	return h.Write(home.Node, value.Text(n))
}
