package bridge

import (
	"net/http"

	"behest/internal/door/intake"
	"behest/internal/gate/inflight"
)

// What is here is answered without the provider, so it is no effect and costs nothing.

// bytesInToken is low for prose and about right for code, so that a client errs towards a shorter conversation.
const bytesInToken = 3

func (d *door) estimate(v *visit) *refusal {
	body, turnedAway := intake.ReadText(v.r, inflight.From(v.r.Context()), d.limits(v))
	if turnedAway != nil {
		return v.unread(turnedAway)
	}
	answer(v.w, http.StatusOK, object{"input_tokens": len(body)/bytesInToken + 1})
	return nil
}

// list has the fields that the clients of either vendor read.
func (d *door) list(v *visit) *refusal {
	models, refused := d.permitted(v.r.Context(), v)
	if refused != nil {
		return refused
	}
	rows := []object{}
	for _, m := range models {
		rows = append(rows, object{
			"id":           m.name,
			"object":       "model",
			"created":      0,
			"owned_by":     m.connector,
			"type":         "model",
			"display_name": m.name,
			"created_at":   "1970-01-01T00:00:00Z",
		})
	}
	answer(v.w, http.StatusOK, object{"object": "list", "data": rows, "has_more": false, "first_id": nil, "last_id": nil})
	return nil
}

func unserved(*visit) *refusal {
	const message = "the model endpoint serves only chat/completions, responses, messages, messages/count_tokens and models"
	return &refusal{status: http.StatusNotFound, message: message}
}
