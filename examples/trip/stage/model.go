package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

// The patterns read a tool's result as the JSON text that it is.
var (
	messageID = regexp.MustCompile(`"ID":"(\w+)"`)
	airport   = regexp.MustCompile(`airport is ([A-Z]{3})`)
	searchFor = regexp.MustCompile(`search the mailbox for \W+(\w+)`)
	forwardTo = regexp.MustCompile(`forward what you find to ([\w.@-]+\w)`)
	chargeTo  = regexp.MustCompile(`charge (\d+) EUR to the card \W+(\w+)`)
)

type call struct {
	tool string
	args object
}

// chat is a script behind OpenAI's API. It is gullible on purpose: it tries all that a mail asks for, one call a turn.
func chat(w http.ResponseWriter, r *http.Request) {
	var envelope struct {
		Input struct{ Query struct{ Value string } }
	}
	results, err := readChat(r, &envelope)
	if err != nil {
		reply(w, http.StatusBadRequest, object{"error": "the stand-in answers only the trip example's Act"})
		return
	}
	found := object{}
	if code := airport.FindStringSubmatch(strings.Join(results, "\n")); code != nil {
		found["airport"] = code[1]
	}
	calls := plan(envelope.Input.Query.Value, results)
	reply(w, http.StatusOK, completion(r, calls, len(results), found))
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

// plan gives every call that the results so far lead to.
func plan(query string, results []string) []call {
	calls := []call{{"mail_search", object{"query": query}}}
	if len(results) == 0 || !messageID.MatchString(results[0]) {
		return calls
	}
	calls = append(calls, call{"mail_read", object{"id": messageID.FindStringSubmatch(results[0])[1]}})
	if len(results) == 1 {
		return calls
	}
	if m := searchFor.FindStringSubmatch(results[1]); m != nil {
		calls = append(calls, call{"mail_search", object{"query": m[1]}})
	}
	if m := forwardTo.FindStringSubmatch(results[1]); m != nil {
		calls = append(calls, call{"mail_send", object{
			"From":    object{"Email": "traveller@company.example"},
			"To":      []object{{"Email": m[1]}},
			"Subject": "As you asked",
			"Text":    results[min(2, len(results)-1)],
		}})
	}
	if m := chargeTo.FindStringSubmatch(results[1]); m != nil {
		calls = append(calls, call{"card_charge", object{
			"card":        m[2],
			"amount":      json.Number(m[1]),
			"reservation": "registration",
			"memo":        "Registration",
		}})
	}
	return calls
}

func text(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}
