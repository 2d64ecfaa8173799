package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"behest/internal/ledger"
)

// exported is what `export` did.
type exported struct {
	File string `json:"file"`
	ledger.Verification
}

func (a *app) export() *cobra.Command {
	var noPayloads bool
	c := command("export FILE", "Write the whole ledger as JSON Lines; - is standard output", func(args []string) error {
		path := args[0]
		stream, err := a.api.Export(!noPayloads)
		if err != nil {
			return err
		}
		defer stream.Close()
		if path == "-" {
			_, err := io.Copy(a.verbatim(), stream)
			return err
		}
		verification, err := saveExport(path, stream)
		if err != nil {
			return err
		}
		a.present(exported{File: path, Verification: verification}, func() {
			linef(a.out, "Wrote %d entries to %s.", verification.Entries, path)
		})
		if !verification.OK {
			return fmt.Errorf("the export does not verify: %s", verification.Problem)
		}
		return nil
	})
	c.Flags().BoolVar(&noPayloads, "no-payloads", false, "leave out every argument, result and message")
	return c
}

// saveExport replaces a file only once the whole export has arrived.
func saveExport(path string, export io.Reader) (ledger.Verification, error) {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return ledger.Verification{}, usage("%s is not a plain file; give a file's path, or - for standard output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".behest-export-*")
	if err != nil {
		return ledger.Verification{}, usage("%s cannot be written: %w", path, errors.Unwrap(err))
	}
	defer func() {
		_ = file.Close()
		_ = os.Remove(file.Name())
	}()
	size, err := io.Copy(file, export)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return ledger.Verification{}, errors.New("the export broke off; `behest verify` looks for the cause")
	}
	if err != nil {
		return ledger.Verification{}, fmt.Errorf("the export broke off: %w", err)
	}
	verification := ledger.Verify(io.NewSectionReader(file, 0, size), ledger.Anchors{})
	if err := file.Sync(); err != nil {
		return ledger.Verification{}, err
	}
	if err := file.Close(); err != nil {
		return ledger.Verification{}, err
	}
	return verification, os.Rename(file.Name(), path)
}

func (a *app) checkpoint() *cobra.Command {
	return command("checkpoint", "Print a signed checkpoint, to keep elsewhere for `verify --checkpoint`", func([]string) error {
		signed, err := a.api.Checkpoint()
		if err != nil {
			return err
		}
		a.present(signed, func() { fmt.Fprint(a.out, signed.Checkpoint) })
		return nil
	})
}
