package replay

import (
	"slices"
	"strings"

	"behest/internal/kernel/decision"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

// earlierLimit ends the error of an expression that an earlier release stopped at a million operations.
// Today's limit is higher, so the expression may now have a value. Its failure is taken as recorded.
const earlierLimit = "operation cancelled: actual cost limit exceeded"

func deniedByEarlierLimit(recorded *entry.Decided) bool {
	stopped := func(r decision.Reason) bool { return r.Denies && strings.HasSuffix(r.Message, earlierLimit) }
	return recorded.Rules <= decision.SecondRules && recorded.Verdict == decision.Deny && slices.ContainsFunc(recorded.Reasons, stopped)
}

func failedByEarlierLimit(l *line) bool {
	var fault *act.Fault
	switch p := l.payload.(type) {
	case *entry.Started:
		fault = p.Fault
	case *entry.Ended:
		fault = p.Fault
	}
	return fault != nil && strings.HasSuffix(fault.Message, earlierLimit)
}
