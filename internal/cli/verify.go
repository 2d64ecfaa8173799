package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/ledger"
	"behest/internal/load/source"
	"behest/internal/server/home"
)

func (a *app) verify() *cobra.Command {
	var key, checkpointPath string
	c := command("verify [FILE]", "Check the ledger, or an export of it; a file needs no server", func(args []string) error {
		path := args[0]
		anchors, err := readAnchors(key, checkpointPath)
		if err != nil {
			return err
		}
		v, err := a.verifyLedgerOrFile(path, anchors)
		if err != nil {
			return err
		}
		if !v.OK {
			a.presentf(v, "Verification failed: %s", v.Problem)
			return exitFailed
		}
		a.presentf(v, "Verified %d entries in %s, with %d payloads, signed by %s", v.Entries, plural(v.Trees, "tree"), v.Payloads, v.PublicKey)
		if path != "" && key == "" {
			a.warnIfUnknownKey(v.PublicKey)
		}
		return nil
	})
	c.Flags().StringVar(&key, "public-key", "", "the `KEY` that must have signed it, or a copy of the home's ledger.pub")
	c.Flags().StringVar(&checkpointPath, "checkpoint", "", "a `FILE` from behest checkpoint, whose entries must all still be there")
	return c
}

func (a *app) verifyLedgerOrFile(path string, anchors ledger.Anchors) (ledger.Verification, error) {
	switch path {
	case "":
		return a.api.Verify(anchors)
	case "-":
		return ledger.Verify(a.stdin, anchors), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return ledger.Verification{}, notAnExport(err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return ledger.Verification{}, usage("%s is a folder; give a file that `behest export` wrote", path)
	}
	return ledger.Verify(file, anchors), nil
}

func notAnExport(err error) error { return usage("%w; give a file that `behest export` wrote", err) }

// readAnchors takes a key, or the path of one, and the path of a checkpoint. Either may be empty.
func readAnchors(key, checkpointPath string) (ledger.Anchors, error) {
	anchors := ledger.Anchors{PublicKey: key}
	// A key is written NAME+HASH+BYTES.
	if key != "" && strings.Count(key, "+") < 2 {
		text, err := readAnchor(key)
		if err != nil {
			return ledger.Anchors{}, err
		}
		anchors.PublicKey = text
	}
	if checkpointPath != "" {
		text, err := readAnchor(checkpointPath)
		if err != nil {
			return ledger.Anchors{}, err
		}
		anchors.Checkpoint = text + "\n"
	}
	return anchors, nil
}

// readAnchor drops what an editor may have added to the file.
func readAnchor(path string) (string, error) {
	data, err := source.Read(path)
	if err != nil {
		return "", usage("%w", err)
	}
	text := strings.TrimSpace(strings.NewReplacer("\r", "", "\ufeff", "").Replace(string(data)))
	if text == "" {
		return "", usage("%s is empty", path)
	}
	return text, nil
}

// warnIfUnknownKey warns of an export that names a key other than this home's as its own.
func (a *app) warnIfUnknownKey(key string) {
	own, _ := os.ReadFile(a.home.Path(home.PublicKey))
	if strings.TrimSpace(string(own)) != key {
		a.warn("the file agrees only with a key that it names itself; give --public-key to learn who signed it")
	}
}
