package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
)

// traits make a payment an irreversible call that is charged to a budget.
const traits = `effect: irreversible, outward: true, cost: {amount: "${{ args.amount }}", unit: EUR}`

// limits is the grant of every task here. peers/tenuo_decision.py has the same limits on the arguments.
const limits = `
purpose: Pay invoices
budget: {EUR: 1000000000}
permits:
  - op: bank.transfer
    args:
      iban: {in: [DE02120300000000202051, FR1420041010050500013M02606]}
      amount: {min: 0.01, max: 900}
      currency: EUR
      memo: {match: "Invoice [0-9]+"}
`

// mcpBank is an operator's file for a bank that is an MCP server.
func mcpBank(reach string) string {
	return "connectors: {bank: {mcp: " + reach + ", operations: {transfer: {" + traits + "}}}}\n"
}

// httpBank is one for a bank that is an HTTP API.
func httpBank(url string) string {
	return fmt.Sprintf(`connectors: {bank: {http: {url: %q}, operations: {transfer: {%s, method: POST, path: /transfer,
  input: {iban: {type: string}, amount: {type: number}, currency: {type: string}, memo: {type: string}}}}}}`+"\n", url, traits)
}

// behest is a server in a new home, with its owner's client.
type behest struct {
	process
	*client
	rig  *rig
	home string
}

func (r *rig) behest(config string) (*behest, error) {
	r.homes++
	home := filepath.Join(r.dir, fmt.Sprint("home-", r.homes))
	if err := os.Mkdir(home, 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(home, "behest.yaml"), []byte(config), 0o600); err != nil {
		return nil, err
	}
	b := &behest{rig: r, home: home}
	return b, b.start()
}

// start serves the home, on a new port.
func (b *behest) start() error {
	r := b.rig
	program := []string{filepath.Join(r.root, "behest")}
	if r.profile != "" {
		program = partLine("profiled", filepath.Join(r.profile, fmt.Sprint(r.row, "-", r.homes)))
	}
	server, err := r.serve([]string{"BEHEST_HOME=" + b.home}, func(port string) []string {
		return append(program, "serve", "--listen", "127.0.0.1:"+port)
	})
	if err != nil {
		return err
	}
	token, err := os.ReadFile(filepath.Join(b.home, "token"))
	if err != nil {
		return err
	}
	b.process = server
	b.client = r.client(server.url+"/v1", strings.TrimSpace(string(token)))
	return nil
}

func (b *behest) issue(task string, forAgent bool) (gjson.Result, error) {
	return b.post("/runs", object{"file": filepath.Join(b.rig.dir, "task.yaml"), "text": task, "agent": forAgent})
}

// agent issues a run, and connects to it.
func (b *behest) agent() (*agent, error) {
	run, err := b.issue(limits, true)
	if err != nil {
		return nil, err
	}
	return b.rig.agent(run.Get("url").Str, run.Get("token").Str, "bank_transfer")
}
