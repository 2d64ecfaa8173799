package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
	"behest/internal/record/receipt"
	"behest/internal/server/home"
)

func (a *app) revoke() *cobra.Command {
	var revocation wire.Revocation
	c := command("revoke RUN", "End a grant, or some of its permits, for good, and print the receipt", func(args []string) error {
		signed, err := a.api.Revoke(args[0], revocation)
		if err != nil {
			return err
		}
		a.present(signed, func() { a.printReceipt(signed.Receipt) })
		// A receipt gets its number once the compensations are over.
		if signed.Number == 0 {
			return exitWaiting
		}
		return nil
	})
	permitFlags(c, &revocation.Suspension)
	c.Flags().BoolVar(&revocation.Compensate, "compensate", false, "run the workflow's compensations first")
	return c
}

func (a *app) receipt() *cobra.Command {
	var permit, key string
	var verify bool
	c := command("receipt RUN", "Show the evidence that a grant has ended, as it now stands", func(args []string) error {
		if verify {
			return a.verifyReceipt(args[0], key)
		}
		signed, err := a.api.Receipt(args[0], permit)
		if err != nil {
			return err
		}
		a.present(signed, func() { a.printReceipt(signed.Receipt) })
		return nil
	})
	c.Flags().StringVar(&permit, "permit", "", "that of the permit with this `NAME`")
	c.Flags().BoolVar(&verify, "verify", false, "RUN is a file that --json wrote: check its signature, with no server")
	c.Flags().StringVar(&key, "public-key", "", "with --verify, the `KEY` that must have signed it (default: this home's)")
	return c
}

func (a *app) verifyReceipt(path, key string) error {
	anchors, err := readAnchors(cmp.Or(key, a.home.Path(home.PublicKey)), "")
	if err != nil {
		return fmt.Errorf("%w; give --public-key", err)
	}
	given, ok := readReceipt(path)
	if !ok {
		return usage("%s is no file that `behest receipt RUN --json` wrote", path)
	}
	signedText, err := ledger.OpenReceipt(given.Note, anchors.PublicKey)
	if err != nil {
		return fmt.Errorf("the receipt does not verify: %w", err)
	}
	if signedText != value.Text(given.Receipt) {
		return errors.New("the receipt does not verify: its fields differ from those that were signed")
	}
	given.PublicKey = anchors.PublicKey
	a.present(given, func() {
		a.printReceipt(given.Receipt)
		linef(a.out, "Signed by %s", given.PublicKey)
	})
	return nil
}

// readReceipt reports whether a file holds a receipt with a signature, which it does not check.
func readReceipt(path string) (receipt.Signed, bool) {
	var signed receipt.Signed
	data, err := source.Read(path)
	if err != nil {
		return signed, false
	}
	if err := value.Decode([]byte(syntax.Text(data)), &signed); err != nil {
		return signed, false
	}
	return signed, signed.Note != ""
}

func (a *app) printReceipt(r receipt.Receipt) {
	what := "The grant of " + r.Run
	if r.Permits != nil {
		what = "In " + r.Run + ", " + strings.Join(r.Permits, " and ")
	}
	linef(a.out, "%s: %s at %s", what, join(" by ", r.Cause, r.By), localTime(r.At))
	rows := [][]string{{"PATH", "RESULT", "DETAIL"}}
	for _, path := range r.Paths {
		if len(path.Findings) < 2 {
			rows = append(rows, []string{path.Path, path.Result, path.Detail})
			continue
		}
		name := path.Path
		for _, finding := range path.Findings {
			rows = append(rows, []string{name, finding.Result, finding.Detail})
			name = ""
		}
	}
	table(a.out, rows)
	if !willChange(r) {
		return
	}
	again := "behest receipt " + r.Run
	if len(r.Permits) > 0 {
		again += " --permit " + r.Permits[0]
	}
	linef(a.out, "Some of this will change. `%s` shows how it then stands.", again)
}

// willChange reports whether a provider is still to be asked, or something that ends by itself is still open.
func willChange(r receipt.Receipt) bool {
	endByThemselves := []string{receipt.Grant, receipt.InFlight, receipt.Sandboxes, receipt.Connections}
	for _, path := range r.Paths {
		if path.Result == receipt.Open && slices.Contains(endByThemselves, path.Path) {
			return true
		}
	}
	return !r.Retry.IsZero()
}
