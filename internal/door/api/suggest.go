package api

import (
	"behest/internal/door/api/wire"
	"behest/internal/learn/suggest"
)

func (p *Parts) suggestRoutes() {
	route(p, "POST /suggest", "suggest-task", "Write the narrowest task that allows what some runs did", func(c caller, in *body[wire.SuggestRequest]) (*suggest.Suggestion, error) {
		for _, run := range in.Body.Runs {
			if _, err := p.visible(c, run); err != nil {
				return nil, err
			}
		}
		return suggest.Task(c, p.Ledger, in.Body.Runs, in.Body.Dir)
	})
}
