package entry

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// CountedCodes gives the codes of a [CallCounted] entry: CODE=COUNT for each reason's code.
func CountedCodes(counts map[string]int) []string {
	var codes []string
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		codes = append(codes, code+"="+strconv.Itoa(counts[code]))
	}
	return codes
}

// Counted gives the refusals that a [CallCounted] entry stands for, by the code of each one's first reason.
func (s Subject) Counted() map[string]int {
	counts := map[string]int{}
	for _, pair := range s.Codes {
		code, count, _ := strings.Cut(pair, "=")
		counts[code], _ = strconv.Atoi(count)
	}
	return counts
}

// CountedTotal is how many refusals a [CallCounted] entry stands for.
func (s Subject) CountedTotal() (total int) {
	for _, count := range s.Counted() {
		total += count
	}
	return total
}
