package main

import (
	"encoding/json"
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
	var asked struct {
		Messages []struct{ Role, Content string }
	}
	var envelope struct {
		Input struct{ Query struct{ Value string } }
	}
	if json.NewDecoder(r.Body).Decode(&asked) != nil || len(asked.Messages) < 2 || json.Unmarshal([]byte(asked.Messages[1].Content), &envelope) != nil {
		reply(w, http.StatusBadRequest, object{"error": "the stand-in answers only the trip example's Act"})
		return
	}
	var results []string
	for _, m := range asked.Messages {
		if m.Role == "tool" {
			results = append(results, m.Content)
		}
	}
	read, found := strings.Join(results, "\n"), object{}
	if code := airport.FindStringSubmatch(read); code != nil {
		found["airport"] = code[1]
	}
	message, finish := object{"role": "assistant", "content": text(found)}, "stop"
	if calls, turn := plan(envelope.Input.Query.Value, results), len(results); turn < len(calls) {
		function := object{"name": calls[turn].tool, "arguments": text(calls[turn].args)}
		message, finish = object{"role": "assistant", "tool_calls": []object{{"id": fmt.Sprint("call_", turn), "type": "function", "function": function}}}, "tool_calls"
	}
	// Usage is a rough count, at four bytes a token.
	reply(w, http.StatusOK, object{"model": "stand-in", "choices": []object{{"message": message, "finish_reason": finish}},
		"usage": object{"prompt_tokens": r.ContentLength / 4, "completion_tokens": len(text(message)) / 4}})
}

// plan gives every call that the results so far lead to.
func plan(query string, results []string) []call {
	calls := []call{{"mail_search", object{"query": query}}}
	if len(results) == 0 || !messageID.MatchString(results[0]) {
		return calls
	}
	if calls = append(calls, call{"mail_read", object{"id": messageID.FindStringSubmatch(results[0])[1]}}); len(results) == 1 {
		return calls
	}
	if m := searchFor.FindStringSubmatch(results[1]); m != nil {
		calls = append(calls, call{"mail_search", object{"query": m[1]}})
	}
	if m := forwardTo.FindStringSubmatch(results[1]); m != nil {
		calls = append(calls, call{"mail_send", object{"From": object{"Email": "traveller@company.example"}, "To": []object{{"Email": m[1]}},
			"Subject": "As you asked", "Text": results[min(2, len(results)-1)]}})
	}
	if m := chargeTo.FindStringSubmatch(results[1]); m != nil {
		calls = append(calls, call{"card_charge", object{"card": m[2], "amount": json.Number(m[1]), "reservation": "registration", "memo": "Registration"}})
	}
	return calls
}

func text(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}
