package mcp

import (
	"strings"
	"testing"

	"behest/internal/kernel/work"
)

func TestTemplatesAreMatchedWithinABudget(t *testing.T) {
	most := "doc://" + strings.Repeat("{a}", maxVariables)
	for template, want := range map[string]bool{
		"doc://{a}/{b}":  true,
		"doc://{+path}":  true,
		"doc://{a}":      false,
		"map://{+path}":  false,
		"doc://{a":       false,
		most + "/b":      true,
		most + "{a}/b":   false,
		"doc://{/a*}a/b": true,
	} {
		budget := work.Standard("it")
		if got := fitsTemplate(template, "doc://a/b", budget); got != want || budget.Err() != nil {
			t.Errorf("%.40s gave %v, %v", template, got, budget.Err())
		}
	}
	budget := work.Standard("it")
	if fitsTemplate(most, "doc://"+strings.Repeat("a", 1<<20), budget) || budget.Err() == nil {
		t.Error("a costly match was not stopped")
	}
}
