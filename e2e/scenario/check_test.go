package scenario

import (
	"fmt"
	"slices"
	"testing"
)

func TestATrustCoversOnlyTheCallsThatItNames(t *testing.T) {
	h := newHouse(t, `  files: {operations: {read: {trusted: [{field: "rows[].iban", args: {path: {under: /srv/lists}, "*": {}}}]}}}`)
	const task = `permits: [{op: files.read}, {op: bank.book, args: {iban: {from: {op: files.read, field: "rows[].iban"%s}}}}]`
	for args, warnings := range map[string]string{
		`, args: {path: /srv/lists/suppliers.csv, format: csv}`: "0",
		`, args: {path: {under: /srv/lists/eu}, "*": {}}`:       "0",
		`, args: {path: /srv/inbox/suppliers.csv}`:              "1",
		`, args: {"*": {}}`: "1",
		``:                  "1",
	} {
		h.want(h.must("POST /check", h.order(fmt.Sprintf(task, args))), "warnings.#", warnings)
	}
}

func TestALoopOverALongListIsWithinTheCostLimit(t *testing.T) {
	h := newHouse(t, "")
	order := h.order("input: {items: {}}\nsteps: {a: {compute: '${{ sum(input.items.filter(n, n > 0).map(n, n * 2)) }}'}}\noutput: ${{ steps.a }}")
	order["input"] = object{"items": slices.Repeat([]int{1}, 10_000)}
	h.want(h.settled(h.must("POST /runs", order).get("run")), "output", "20000")
}

func TestCheckWarnsOfASandboxThatIssuingWouldRefuse(t *testing.T) {
	h := newHouse(t, "roles: {clerk: {permits: [{op: bank.echo}]}}")
	order := h.order("permits: [{op: bank.echo}]\nsandbox: {write: [./project]}")
	h.want(h.must("POST /check", order), "warnings.#", "1", "warnings.0.line", "3", "warnings.0.message", "~cannot have "+h.dir)
	h.write("project/file", "")
	h.want(h.must("POST /check", order), "warnings.#", "0")
	h.want(h.person("clerk", "clerk").must("POST /check", order), "warnings.#", "1", "warnings.0.message", "~the role clerk needs a permit")
	h.want(h.must("POST /check", h.order("input: {dir: {type: string}}\nsandbox: {write: ['${{ input.dir }}']}")), "warnings.#", "0")
}
