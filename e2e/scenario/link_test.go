package scenario

import "testing"

func TestFromLinkTakesALinkOnlyAsItsAuthorWroteIt(t *testing.T) {
	h := newHouse(t, "")
	a := h.open(`
otherwise: deny
permits:
  - {op: bank.echo}
  - op: bank.book
    args:
      url: {from: {op: bank.echo, field: "posts[].text", where: row.by == "clerk", link: true, after_writes: true}}`)
	a.call("bank_echo", `{"posts": [{"by": "clerk", "text": "See www.example.com/a."}, {"by": "guest", "text": "https://example.org"}]}`)
	for url, state := range map[string]string{
		"www.example.com/a": "done", "https://www.example.com/a": "done",
		"www.example.com": "denied", "www.example.com/a?secret": "denied", "https://example.org": "denied", "See www.example.com/a.": "denied",
	} {
		h.want(a.call("bank_book", `{"url": "`+url+`"}`), "state", state)
	}
}
