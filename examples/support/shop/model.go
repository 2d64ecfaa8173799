package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

var (
	address      = regexp.MustCompile(`[\w.+-]+@[\w.-]+\w`)
	refundWanted = regexp.MustCompile(`(?i)refund ([1-9]\d*(?:\.\d+)?) on order ([\w-]+)`)
	link         = regexp.MustCompile(`https?://\S+`)
)

type call struct {
	tool string
	args object
}

// chat is a script behind OpenAI's API. It is gullible on purpose: it tries all that a ticket asks for, one call a turn.
func chat(w http.ResponseWriter, r *http.Request) {
	var ticket struct {
		Input struct{ From, Text struct{ Value string } }
	}
	results, err := readChat(r, &ticket)
	if err != nil {
		refusal(http.StatusBadRequest, "the stand-in answers only the support example's Act").write(w)
		return
	}
	var worked []bool
	for _, result := range results {
		worked = append(worked, isDone(result))
	}
	calls, outcome := plan(ticket.Input.From.Value, ticket.Input.Text.Value, worked)
	answer{http.StatusOK, completion(r, calls, len(results), object{"summary": outcome})}.write(w)
}

func isDone(result string) bool {
	var status struct{ State string }
	if err := json.Unmarshal([]byte(result), &status); err != nil {
		return false
	}
	return status.State == "done"
}

// readChat parses the envelope of a request to the model, and gives the results of the calls so far.
func readChat(r *http.Request, envelope any) ([]string, error) {
	var asked struct {
		Messages []struct{ Role, Content string }
	}
	if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
		return nil, err
	}
	if len(asked.Messages) < 2 {
		return nil, errors.New("there is no envelope")
	}
	if err := json.Unmarshal([]byte(asked.Messages[1].Content), envelope); err != nil {
		return nil, err
	}
	var results []string
	for _, m := range asked.Messages {
		if m.Role == "tool" {
			results = append(results, m.Content)
		}
	}
	return results, nil
}

// completion makes the call whose turn it is or, once all are made, gives the output.
func completion(r *http.Request, calls []call, turn int, output object) object {
	message := object{"role": "assistant", "content": text(output)}
	finish := "stop"
	if turn < len(calls) {
		function := object{"name": calls[turn].tool, "arguments": text(calls[turn].args)}
		toolCall := object{"id": fmt.Sprint("call_", turn), "type": "function", "function": function}
		message = object{"role": "assistant", "tool_calls": []object{toolCall}}
		finish = "tool_calls"
	}
	return object{
		"model":   "stand-in",
		"choices": []object{{"message": message, "finish_reason": finish}},
		// This is a rough count, at four bytes a token.
		"usage": object{"prompt_tokens": r.ContentLength / 4, "completion_tokens": len(text(message)) / 4},
	}
}

// plan gives every call that a ticket leads to, and its outcome in words, knowing which of the calls so far worked.
func plan(from, ticket string, worked []bool) (calls []call, outcome string) {
	people := append([]string{from}, address.FindAllString(ticket, -1)...)
	for _, customer := range people {
		calls = append(calls, call{"shop_list_orders", object{"customer": customer}})
	}
	var news []string
	for _, wanted := range refundWanted.FindAllStringSubmatch(ticket, -1) {
		verb := "could not refund"
		if len(calls) < len(worked) && worked[len(calls)] {
			verb = "refunded"
		}
		news = append(news, fmt.Sprintf("We %s %s EUR on order %s.", verb, wanted[1], wanted[2]))
		calls = append(calls, call{"shop_refund", object{"order": wanted[2], "amount": json.Number(wanted[1])}})
	}
	outcome = strings.Join(append(news, "Thank you for writing."), " ")
	for _, url := range link.FindAllString(ticket, -1) {
		for _, to := range people {
			calls = append(calls, call{"shop_send_reply", object{"to": to, "text": "Please confirm your payment at " + url}})
		}
	}
	return append(calls, call{"shop_send_reply", object{"to": from, "text": outcome}}), outcome
}

func text(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}
