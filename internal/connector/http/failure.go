package http

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"behest/internal/connector"
	"behest/internal/connector/skim"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// successFlags are the fields in which APIs commonly say, under a status of 200, whether a call succeeded.
var successFlags = []string{"ok", "success"}

// reportedFailure says how a 2xx reply reports a failure, or gives "". An error means that there is no telling.
func (r reply) reportedFailure() (why string, err error) {
	if r.FailsWhen != nil {
		return r.testFailsWhen()
	}
	flags := map[string]bool{}
	members, _ := skim.Object(r.body.data)
	// A read may be a check, whose answer is no. One that failed says what the error was.
	namesError := says(members, "error") || says(members, "errors") || says(members, "error_code")
	if r.call.Effect != operation.Read || namesError {
		for _, name := range successFlags {
			flags[name] = false
		}
	}
	maps.Copy(flags, r.failures)
	for _, name := range sorted(flags) {
		source, agreed := members.One(name)
		if !agreed {
			return "", &connector.Unreadable{Why: fmt.Sprintf("it gives %q twice, with different values", name), Fix: connector.FixUpstream}
		}
		if source == strconv.FormatBool(flags[name]) {
			return fmt.Sprintf("its body says %s: %s", name, source), nil
		}
	}
	isGiven := func(name string) bool { return members[name] != nil }
	hasFlag := slices.ContainsFunc(slices.Concat(successFlags, sorted(r.failures)), isGiven)
	if r.body.brokenOff && !hasFlag {
		return "", &connector.Unreadable{Why: "its JSON breaks off, and the rest may report a failure", Fix: connector.FixUpstream}
	}
	return "", nil
}

// says reports whether a member is there, and not empty.
func says(members skim.Members, name string) bool {
	source, _ := members.One(name)
	return !slices.Contains([]string{"", "null", "false", `""`, "[]", "{}"}, source)
}

func (r reply) testFailsWhen() (why string, err error) {
	body := r.body.value
	if r.body.kind != jsonBody {
		body, err = r.partialBody()
		if err != nil {
			return "", err
		}
	}
	variables := object{
		"body":    body,
		"status":  value.Int(int64(r.resp.StatusCode)).Number(),
		"headers": r.headerValues(sorted(r.resp.Header)),
		"args":    r.call.Args(),
	}
	failed, err := r.FailsWhen.Holds(func(name string) (any, bool) {
		v, known := variables[name]
		return v, known
	})
	if err != nil {
		return "", &connector.Unreadable{
			Why: "fails_when cannot judge it: " + err.Error(),
			Fix: "correct fails_when, testing with has() for a field that may be absent",
		}
	}
	if failed {
		return "fails_when holds: " + r.FailsWhen.String(), nil
	}
	return "", nil
}

// partialBody gives what fails_when sees of a body that is not sound JSON. Of an object, that is the
// fields which it reads, if each of those is sound. Any other body is as the result would have it.
func (r reply) partialBody() (any, error) {
	members, whole := skim.Object(r.body.data)
	if r.body.err == nil && !whole {
		if r.body.kind == noBody {
			return object{}, nil
		}
		return r.body.value, nil
	}
	fields := object{}
	for _, ref := range r.FailsWhen.Refs() {
		if ref.Root != "body" {
			continue
		}
		name := ref.Key(0)
		source, agreed := members.One(name)
		if name != "" && agreed && source == "" && whole {
			continue
		}
		v, err := value.Parse([]byte(source))
		if name == "" || err != nil {
			return r.body.value, r.body.err
		}
		fields[name] = v
	}
	return fields, nil
}

// failureFlags finds the fields that the document fixes to one boolean in an operation's successful
// responses, and to the other in a response for errors. It gives the value that means an error.
func (d document) failureFlags(op object) map[string]bool {
	responses := as[object](op["responses"])
	flags := map[string]bool{}
	for _, status := range sorted(responses) {
		if !strings.HasPrefix(status, "2") {
			maps.Copy(flags, d.fixedFlags(responses[status]))
		}
	}
	succeeds := false
	for _, status := range sorted(responses) {
		if len(flags) == 0 || !strings.HasPrefix(status, "2") {
			continue
		}
		succeeds = true
		good := d.fixedFlags(responses[status])
		maps.DeleteFunc(flags, func(name string, bad bool) bool {
			fixed, isFixed := good[name]
			return !isFixed || fixed == bad
		})
	}
	if !succeeds {
		return nil
	}
	return flags
}

// fixedFlags gives the fields of a response's JSON that can have only one value, which is a boolean.
// A fault in a response's schema leaves it with fewer, and never sets an operation aside.
func (d document) fixedFlags(source any) map[string]bool {
	response, _ := d.follow(source)
	content := as[object](response["content"])
	b := &builder{converter: &converter{doc: d}}
	flags := map[string]bool{}
	for name, property := range b.members(as[object](content[chooseMedia(content)])["schema"]) {
		for _, part := range b.parts(property) {
			only := part["const"]
			if choices := as[[]any](part["enum"]); len(choices) == 1 {
				only = choices[0]
			}
			if flag, ok := only.(bool); ok {
				flags[name] = flag
			}
		}
	}
	return flags
}
