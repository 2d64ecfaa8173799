package api

import "behest/internal/audit/why"

func (p *Parts) whyRoutes() {
	shelf := why.NewCache(p.Ledger)
	route(p, "GET /effects/{effect}/why", "explain-effect", "Say who asked for an effect, with what, and on whose authority", func(_ caller, in *struct {
		Effect string `path:"effect"`
	}) (why.Explanation, error) {
		return shelf.Explain(in.Effect)
	})
}
