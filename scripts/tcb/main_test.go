package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestTheThreatModelAgrees(t *testing.T) {
	page, err := os.ReadFile("../../docs/threat-model.md")
	if err != nil {
		t.Fatal(err)
	}
	counted, err := count()
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range counted {
		_, rest, _ := strings.Cut(string(page), p.row())
		var stated int
		if _, err := fmt.Sscan(rest, &stated); err != nil || stated < p.lines*9/10 || stated > p.lines*11/10 {
			t.Errorf("the threat model gives %d lines for %s, which has %d; copy the table from `make tcb`", stated, p.name, p.lines)
		}
	}
}
