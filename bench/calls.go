package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"behest/bench/figure"
)

const (
	callsInARound = 1000
	// crowd is how many clients, or runs, are at work at once.
	crowd = 64
)

// stdioBank is an operator's file for a bank that Behest starts. Over stdio is the only way that mcp-proxy reaches one.
func stdioBank() string {
	line := partLine("bank-stdio")
	reach, _ := json.Marshal(object{"command": line[0], "args": line[1:]})
	return mcpBank(string(reach))
}

// latency times one client's calls.
func latency(r *rig) ([]figure.Comparison, error) {
	b, err := r.behest(stdioBank())
	if err != nil {
		return nil, err
	}
	a, err := b.agent()
	if err != nil {
		return nil, err
	}
	proxy := func(name string, start func() (process, error)) *side {
		return r.peer(name, func(s *side) error {
			p, err := start()
			if err != nil {
				return err
			}
			a, err := r.agent(p.url+"/mcp", "", "transfer")
			if err != nil {
				return err
			}
			s.pid = p.pid
			s.round = timed(r.size(callsInARound), a.pay)
			return nil
		})
	}
	own := ours("Behest", b.pid, timed(r.size(callsInARound), a.pay))
	bare := proxy("go-sdk proxy, two commits", func() (process, error) { return r.servePart("proxy", filepath.Join(r.dir, "proxy.db")) })
	npm := proxy("mcp-proxy", func() (process, error) {
		return r.serve([]string{"NODE_ENV=production"}, func(port string) []string {
			return append([]string{"node", r.tool("node/node_modules/.bin/mcp-proxy"), "--host", "127.0.0.1", "--port", port,
				"--server", "stream", "--no-eventStore", "--"}, partLine("bank-stdio")...)
		})
	})
	err = r.interleave(own, bare, npm)
	return []figure.Comparison{
		{Measure: "A durable MCP call", Unit: "ms", Ours: own.Series, Beside: bare.Series, Target: figure.AtMost(1.2)},
		{Measure: "A durable MCP call", Unit: "ms", Ours: own.Series, Beside: npm.Series, Target: figure.AtMost(1)},
	}, err
}

// throughput counts the calls of many clients, each with a run or a session of its own.
func throughput(r *rig) ([]figure.Comparison, error) {
	calls := func(connect func() (*agent, error)) (roundFunc, error) {
		var agents []*agent
		for range crowd {
			a, err := connect()
			if err != nil {
				return nil, err
			}
			agents = append(agents, a)
		}
		return rate(r.span(3*time.Second), crowd, 1, func(i int) error { return agents[i].pay() }), nil
	}
	bank, err := r.servePart("bank")
	if err != nil {
		return nil, err
	}
	b, err := r.behest(mcpBank(fmt.Sprintf("{url: %q}", bank.url+"/mcp")))
	if err != nil {
		return nil, err
	}
	round, err := calls(b.agent)
	if err != nil {
		return nil, err
	}
	own := ours("Behest", b.pid, round)
	forge := r.peer("ContextForge", func(s *side) error {
		connect, err := r.contextForge(bank.url + "/mcp")
		if err != nil {
			return err
		}
		s.round, err = calls(connect)
		return err
	})
	err = r.interleave(own, forge)
	return []figure.Comparison{
		{Measure: "Calls a second, 64 clients", Ours: own.Series, Beside: forge.Series, Target: figure.AtLeast(10)},
	}, err
}
