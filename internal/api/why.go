package api

import (
	"behest/internal/audit/why"
	"behest/internal/kernel/entry"
	"behest/internal/problem"
)

func (p *Parts) whyRoutes() {
	shelf := why.NewShelf(p.Ledger)
	route(p, anyone, "GET /effects/{effect}/why", "explain-effect", "Say who asked for an effect, with what, and on whose authority", func(c caller, in *struct {
		Effect string `path:"effect"`
	}) (why.Account, error) {
		if _, err := p.visible(c, entry.RunID(entry.TreeOf(in.Effect))); problem.Of(err) == problem.NotFound {
			return why.Account{}, why.Unknown(in.Effect)
		} else if err != nil {
			return why.Account{}, err
		}
		return shelf.Explain(in.Effect)
	})
}
