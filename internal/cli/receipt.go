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
	"behest/internal/load"
	"behest/internal/record/receipt"
	"behest/internal/server/home"
)

func (a *app) revoke() *cobra.Command {
	var r wire.Revocation
	c := command("revoke RUN", "End a grant, or some of its permits, for good, and print the receipt", func(args []string) error {
		signed, err := ask[receipt.Signed](a, at("POST /runs/%s/revoke", args[0]), r)
		if err != nil {
			return err
		}
		if a.present(signed, func() { a.printReceipt(signed.Receipt) }); signed.Number == 0 {
			return exitWaiting
		}
		return nil
	})
	permitFlags(c, &r.Suspension)
	c.Flags().BoolVar(&r.Compensate, "compensate", false, "run the workflow's compensations first")
	return c
}

func (a *app) receipt() *cobra.Command {
	var permit, key string
	var check bool
	c := command("receipt RUN", "Show the evidence that a grant has ended, as it now stands", func(args []string) error {
		if check {
			return a.checkReceipt(args[0], key)
		}
		return do(a, at("GET /runs/%s/receipt?permit=%s", args[0], permit), nil, func(s receipt.Signed) { a.printReceipt(s.Receipt) })
	})
	c.Flags().StringVar(&permit, "permit", "", "that of the permit with this `NAME`")
	c.Flags().BoolVar(&check, "verify", false, "RUN is a file that --json wrote: check its signature, with no server")
	c.Flags().StringVar(&key, "public-key", "", "with --verify, the `KEY` that must have signed it (default: this home's)")
	return c
}

func (a *app) checkReceipt(path, key string) error {
	anchors, err := readAnchors(cmp.Or(key, a.home.Path(home.PublicKey)), "")
	if err != nil {
		return fmt.Errorf("%w; give --public-key", err)
	}
	text, err := load.Read(path)
	var given receipt.Signed
	if err == nil {
		err = value.Decode([]byte(load.Text(text)), &given)
	}
	if err != nil || given.Note == "" {
		return usage("%s is no file that `behest receipt RUN --json` wrote", path)
	}
	line, err := ledger.OpenReceipt(given.Note, anchors.PublicKey)
	if err == nil && line != value.Text(given.Receipt) {
		err = errors.New("its fields differ from those that were signed")
	}
	if err != nil {
		return fmt.Errorf("the receipt does not verify: %w", err)
	}
	given.PublicKey = anchors.PublicKey
	a.present(given, func() { a.printReceipt(given.Receipt); linef(a.out, "Signed by %s", given.PublicKey) })
	return nil
}

func (a *app) printReceipt(r receipt.Receipt) {
	what := "The grant of " + r.Run
	if r.Permits != nil {
		what = "In " + r.Run + ", " + strings.Join(r.Permits, " and ")
	}
	linef(a.out, "%s: %s at %s", what, join(" by ", r.Cause, r.By), when(r.At))
	rows, open := [][]string{{"PATH", "RESULT", "DETAIL"}}, false
	for _, row := range r.Paths {
		if len(row.Findings) < 2 {
			rows = append(rows, []string{row.Path, row.Result, row.Detail})
		}
		for i := 0; i < len(row.Findings) && len(row.Findings) > 1; i++ {
			rows = append(rows, []string{map[bool]string{true: row.Path}[i == 0], row.Findings[i].Result, row.Findings[i].Detail})
		}
		open = open || row.Result == receipt.Open && slices.Contains([]string{receipt.Grant, receipt.InFlight, receipt.Sandboxes, receipt.Connections}, row.Path)
	}
	if table(a.out, rows); open || !r.Retry.IsZero() {
		linef(a.out, "Some of this will change. `behest receipt %s` shows how it then stands.", strings.Join(append([]string{r.Run}, r.Permits[:min(1, len(r.Permits))]...), " --permit "))
	}
}
