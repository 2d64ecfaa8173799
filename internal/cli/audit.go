package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/server/home"
)

func (a *app) log() *cobra.Command {
	c := command("log RUN", "Show a run's entries; --json adds their payloads", func(args []string) error {
		for after, before := int64(0), "["; ; {
			lines, err := ask[[]report.Line](a, at("GET /runs/%s/log?payloads=%s&after=%s", args[0], strconv.FormatBool(a.json), fmt.Sprint(after)), nil)
			if err != nil {
				return err
			}
			if len(lines) == 0 && a.json {
				fmt.Fprintln(a.out, strings.TrimPrefix(before, ",")+"\n]")
			}
			if len(lines) == 0 {
				return nil
			}
			for _, line := range lines {
				if after = line.Seq; a.json {
					fmt.Fprint(a.out, before, "\n", indented(line))
					before = ","
					continue
				}
				linef(a.out, "%4d  %s  %-16s  %s", line.Seq, when(line.At), line.Kind,
					join("  ", line.Step, line.Effect, line.Request, line.Op, line.State, prefixed("by ", line.By), line.Args, line.Summary))
			}
		}
	})
	c.Long = c.Short + ".\n\n`behest log home` shows the changes to configuration, people and credentials."
	return c
}

func (a *app) export() *cobra.Command {
	var noPayloads bool
	c := command("export FILE", "Write the whole ledger as JSON Lines; - is standard output", func(args []string) error {
		body, err := a.send(at("GET /export?payloads=%s", strconv.FormatBool(!noPayloads)), nil)
		if err != nil {
			return err
		}
		defer body.Close()
		if args[0] == "-" {
			to := a.raw
			if isTerminal(os.Stdout) {
				to = a.out
			}
			_, err = io.Copy(to, body)
			return err
		}
		verdict, err := save(args[0], body)
		if err == nil {
			a.present(struct {
				File string `json:"file"`
				ledger.Verification
			}{args[0], verdict}, func() { linef(a.out, "Wrote %d entries to %s.", verdict.Entries, args[0]) })
		}
		if err == nil && !verdict.OK {
			err = fmt.Errorf("the export does not verify: %s", verdict.Problem)
		}
		return err
	})
	c.Flags().BoolVar(&noPayloads, "no-payloads", false, "leave out every argument, result and message")
	return c
}

// save replaces a file only once the whole export has arrived.
func save(path string, export io.Reader) (verdict ledger.Verification, err error) {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return verdict, usage("%s is not a plain file; give a file's path, or - for standard output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".behest-export-*")
	if err != nil {
		return verdict, usage("%s cannot be written: %w", path, errors.Unwrap(err))
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if _, err = io.Copy(file, export); errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the export broke off; `behest verify` looks for the cause")
	}
	verdict = ledger.Verify(io.NewSectionReader(file, 0, 1<<62), ledger.Anchors{})
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return verdict, err
	}
	return verdict, os.Rename(file.Name(), path)
}

func (a *app) checkpoint() *cobra.Command {
	return command("checkpoint", "Print a signed checkpoint, to keep elsewhere for `verify --checkpoint`", func([]string) error {
		return do(a, "GET /checkpoint", nil, func(c wire.Checkpoint) { fmt.Fprint(a.out, c.Checkpoint) })
	})
}

func (a *app) verify() *cobra.Command {
	var key, checkpoint string
	c := command("verify [FILE]", "Check the ledger, or an export of it; a file needs no server", func(args []string) error {
		anchors, err := readAnchors(key, checkpoint)
		if err != nil {
			return err
		}
		verdict, err := a.judge(args[0], anchors)
		if err != nil {
			return err
		}
		a.present(verdict, func() {
			if verdict.OK {
				linef(a.out, "Verified %d entries in %s, with %d payloads, signed by %s", verdict.Entries, plural(verdict.Trees, "tree"), verdict.Payloads, verdict.PublicKey)
			} else {
				linef(a.out, "Verification failed: %s", verdict.Problem)
			}
		})
		if !verdict.OK {
			return exitFailed
		}
		if args[0] != "" && key == "" {
			a.warnIfStranger(verdict.PublicKey)
		}
		return nil
	})
	c.Flags().StringVar(&key, "public-key", "", "the `KEY` that must have signed it, or a copy of the home's ledger.pub")
	c.Flags().StringVar(&checkpoint, "checkpoint", "", "a `FILE` from behest checkpoint, whose entries must all still be there")
	return c
}

func (a *app) judge(path string, anchors ledger.Anchors) (ledger.Verification, error) {
	switch path {
	case "":
		return ask[ledger.Verification](a, "POST /verify", anchors)
	case "-":
		return ledger.Verify(a.stdin, anchors), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return ledger.Verification{}, usage("%w; give a file that `behest export` wrote", err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return ledger.Verification{}, usage("%s is a folder; give a file that `behest export` wrote", path)
	}
	return ledger.Verify(file, anchors), nil
}

func readAnchors(key, checkpoint string) (anchors ledger.Anchors, err error) {
	read := func(path string) (string, error) {
		data, err := load.Read(path)
		text := strings.TrimSpace(strings.NewReplacer("\r", "", "\ufeff", "").Replace(string(data)))
		if err == nil && text == "" {
			err = fmt.Errorf("%s is empty", path)
		}
		return text, err
	}
	if anchors.PublicKey = key; key != "" && strings.Count(key, "+") < 2 {
		anchors.PublicKey, err = read(key)
	}
	if checkpoint != "" && err == nil {
		anchors.Checkpoint, err = read(checkpoint)
		anchors.Checkpoint += "\n"
	}
	if err != nil {
		return anchors, usage("%w", err)
	}
	return anchors, nil
}

// warnIfStranger is for the key that an export names as its own.
func (a *app) warnIfStranger(key string) {
	if own, _ := os.ReadFile(a.home.Path(home.PublicKey)); strings.TrimSpace(string(own)) != key {
		linef(a.errs, "warning: the file agrees only with a key that it names itself; give --public-key to learn who signed it")
	}
}
