package scenario

import "testing"

func TestAStartTellsOfEarlierRunsChangesThatWait(t *testing.T) {
	h := projectHouse(t, "")
	h.write("other/a", "")
	first := h.work(writesProject)
	first.edit(".envrc", "make\n")
	first.leave()
	for range 2 {
		later := h.work(writesProject)
		h.want(later.attached, "notes.#", "1", "notes.0", "~.envrc. `behest diff "+first.run)
		later.leave()
	}
	h.want(h.work("sandbox: {write: [other]}\n").attached, "notes.0", "null")
	h.must("POST /runs/"+first.run+"/apply", nil)
	h.want(h.work(writesProject).attached, "notes.0", "null")
}
