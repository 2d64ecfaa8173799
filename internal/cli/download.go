package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"behest/internal/door/api/wire"
)

func (a *app) download() *cobra.Command {
	const short = "List a run's bytes values, or save the content of one; - is standard output"
	return command("download RUN [DIGEST] [FILE]", short, func(args []string) error {
		run, digest, path := args[0], args[1], args[2]
		if digest == "" {
			return a.listBytes(run)
		}
		// An outsider chose the value's own name, so it is never taken for a path.
		if path == "" {
			return usage("behest download needs the FILE to write, or - for standard output")
		}
		content, err := a.api.Download(run, digest)
		if err != nil {
			return err
		}
		defer content.Close()
		if path == "-" {
			_, err := copyContent(a.verbatim(), content)
			return err
		}
		size, err := saveContent(path, content)
		if err != nil {
			return err
		}
		a.presentf(map[string]any{"file": path, "size": size}, "Wrote %s to %s.", plural(int(size), "byte"), path)
		return nil
	})
}

func (a *app) listBytes(run string) error {
	all := []wire.ReceivedBytes{}
	for after := int64(0); ; after = all[len(all)-1].Entry {
		page, err := a.api.Bytes(run, after)
		if err != nil {
			return err
		}
		all = append(all, page...)
		if len(page) < wire.BytesPageSize {
			break
		}
	}
	a.present(all, func() {
		if len(all) == 0 {
			linef(a.out, "%s has no bytes values.", run)
			return
		}
		rows := [][]string{{"NAME", "TYPE", "SIZE", "DIGEST"}}
		for _, b := range all {
			rows = append(rows, []string{b.Value.Name, b.Value.Type, strconv.Itoa(b.Value.Size), b.Value.Digest})
		}
		table(a.out, rows)
	})
	return nil
}

func copyContent(to io.Writer, content io.Reader) (int64, error) {
	size, err := io.Copy(to, content)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return size, errors.New("the download broke off; `behest verify` looks for the cause")
	}
	return size, err
}

// saveContent replaces no file, and leaves none that is not whole.
func saveContent(path string, content io.Reader) (int64, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, usage("%s cannot be written: %w", path, errors.Unwrap(err))
	}
	size, err := copyContent(file, content)
	err = errors.Join(err, file.Close())
	if err != nil {
		return 0, errors.Join(fmt.Errorf("%s was not written: %w", path, err), os.Remove(path))
	}
	return size, nil
}
