package main

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"behest/bench/figure"
)

const (
	fewTurns, manyTurns = 30, 300
	// turnBytes makes the longer conversation 1 MB.
	turnBytes = 3300

	fewRows, manyRows = 10_000, 100_000
)

// conversation measures the disk that a coding agent's conversation takes, and the first `show` of it after a restart.
func conversation(r *rig) ([]figure.Comparison, error) {
	provider, err := r.servePart("bank")
	if err != nil {
		return nil, err
	}
	disk := figure.Series{Name: "Behest"}
	var sides []*side
	for _, turns := range []int{manyTurns, fewTurns} {
		b, err := r.behest(sharedBank(provider.url))
		if err != nil {
			return nil, err
		}
		run, grown, err := b.converse(turns)
		if err != nil {
			return nil, err
		}
		if turns == manyTurns {
			disk.Rounds = []float64{grown}
		}
		sides = append(sides, ours(fmt.Sprint(turns, " turns"), 0, func() (float64, int, error) { return b.showAfterRestart(run) }))
	}
	err = r.interleave(sides...)
	return []figure.Comparison{
		{Measure: "Disk, a conversation of 300 turns and 1 MB", Unit: "MB", Ours: disk, Target: figure.Under(5)},
		{Measure: "`behest show` of it, after a restart", Unit: "ms", Ours: sides[0].Series, Beside: sides[1].Series, Target: figure.AtMost(2)},
	}, err
}

// converse sends a conversation that grows by random hexadecimal text. It gives the megabytes by which the stopped home grew.
func (b *behest) converse(turns int) (run string, grown float64, err error) {
	b.stop()
	before, err := folderSize(b.home)
	if err != nil {
		return "", 0, err
	}
	if err := b.start(); err != nil {
		return "", 0, err
	}
	issued, err := b.issue("purpose: Write code\npermits: [{op: llm.chat}]", true)
	if err != nil {
		return "", 0, err
	}
	model := b.rig.client(b.process.url+"/anthropic/v1", issued.Get("token").Str)
	var messages []object
	for range turns {
		raw := make([]byte, turnBytes/2)
		_, _ = rand.Read(raw) // It never fails.
		messages = append(messages, object{"role": "user", "content": hex.EncodeToString(raw)})
		answer, err := model.postText("/messages", object{"model": "m", "max_tokens": 4096, "stream": true, "messages": messages})
		if err != nil {
			return "", 0, err
		}
		if !strings.Contains(string(answer), "message_stop") {
			return "", 0, fmt.Errorf("a turn was not answered: %.1000s", answer)
		}
		messages = append(messages, object{"role": "assistant", "content": "ok"})
	}
	b.stop()
	after, err := folderSize(b.home)
	return issued.Get("run").Str, after - before, err
}

// showAfterRestart times the whole command, in milliseconds, on a server that has not yet been asked about the run.
func (b *behest) showAfterRestart(run string) (float64, int, error) {
	if err := b.start(); err != nil {
		return 0, 0, err
	}
	defer b.stop()
	show := b.rig.command([]string{"BEHEST_HOME=" + b.home}, filepath.Join(b.rig.root, "behest"), "show", run)
	began := time.Now()
	said, err := show.CombinedOutput()
	if err != nil {
		return 0, 0, fmt.Errorf("%w: %s", err, said)
	}
	return time.Since(began).Seconds() * 1000, 1, nil
}

// folderSize is in megabytes.
func folderSize(dir string) (float64, error) {
	var size int64
	err := filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		size += info.Size()
		return nil
	})
	return float64(size) / 1e6, err
}

// payRows reads a table, computes a memo for each row, pays it, and counts the receipts.
const payRows = `
purpose: Pay every invoice in a table
budget: {EUR: 1000000000}
permits:
  - {op: files.read, args: {path: {under: .}, "*": {}}}
  - {op: bank.transfer, args: {iban: DE02120300000000202051, amount: {max: 900}, currency: EUR, memo: {match: "Invoice [0-9]+"}}}
steps:
  table: {call: {op: files.read, args: {path: ./invoices.csv, format: csv, columns: {amount: number}}}}
  paid:
    each: ${{ steps.table.rows }}
    steps:
      memo: {compute: "Invoice ${{ item.invoice }}"}
      pay:
        call:
          op: bank.transfer
          args: {iban: DE02120300000000202051, amount: "${{ item.amount }}", currency: "${{ item.currency }}", memo: "${{ steps.memo }}"}
    output: ${{ steps.pay.id }}
output: ${{ size(steps.paid) }}
`

// table runs one workflow over a long table and over a shorter one, each time on a new server.
func table(r *rig) ([]figure.Comparison, error) {
	var sides []*side
	peaks := map[int][]float64{}
	for _, rows := range []int{manyRows, fewRows} {
		sides = append(sides, ours(figure.Number(float64(rows))+" rows", 0, func() (float64, int, error) {
			seconds, peak, err := r.payTable(r.size(rows))
			peaks[rows] = append(peaks[rows], peak)
			return seconds, rows, err
		}))
	}
	err := r.interleave(sides...)
	return []figure.Comparison{
		{Measure: "A workflow that pays 100,000 rows", Unit: "s", Ours: sides[0].Series, Beside: sides[1].Series, Target: figure.AtMost(12)},
		{
			Measure: "Its peak memory",
			Unit:    "MB",
			Ours:    figure.Series{Name: "Behest", Rounds: peaks[manyRows]},
			Beside:  figure.Series{Name: sides[1].Name, Rounds: peaks[fewRows]},
			Target:  figure.Under(300),
		},
	}, err
}

// payTable gives the time from issue to the end, and the server's peak megabytes once it has also shown the run.
func (r *rig) payTable(rows int) (seconds, peak float64, err error) {
	defer r.undoTo(len(r.undo))
	csv := []byte("Invoice,Supplier,Amount,Currency\n")
	for i := range rows {
		csv = fmt.Appendf(csv, "%d,Supplier %d,%d.50,EUR\n", 100_000+i, i%1000, 1+i%800)
	}
	if err := os.WriteFile(filepath.Join(r.dir, "invoices.csv"), csv, 0o644); err != nil {
		return 0, 0, err
	}
	bank, err := r.servePart("bank")
	if err != nil {
		return 0, 0, err
	}
	b, err := r.behest(httpBank(bank.url))
	if err != nil {
		return 0, 0, err
	}
	began := time.Now()
	issued, err := b.issue(payRows, false)
	if err != nil {
		return 0, 0, err
	}
	if err := b.settle(); err != nil {
		return 0, 0, err
	}
	seconds = time.Since(began).Seconds()

	run, err := b.get("/runs/" + issued.Get("run").Str)
	if err != nil {
		return 0, 0, err
	}
	paid, err := r.client(bank.url, "").get("/count")
	if err != nil {
		return 0, 0, err
	}
	if run.Get("output").Int() != int64(rows) || paid.Int() != int64(rows) {
		return 0, 0, errors.New("the run is " + run.Get("state").Str + ", and the bank counts " + paid.Raw + ": " + run.Get("error").Raw)
	}
	return seconds, peakMemory(b.pid), nil
}
