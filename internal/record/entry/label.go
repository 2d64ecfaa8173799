package entry

import (
	"strconv"
	"strings"
)

// attemptCode begins the code by which a label names its attempt.
const attemptCode = "attempt="

// AttemptCode is the one code of a [StepLabelled] entry. Attempts count from 1.
func AttemptCode(attempt int) string { return attemptCode + strconv.Itoa(attempt) }

// LabelledAttempt gives the attempt that a [StepLabelled] entry is about, or 0 if it names none.
func (s Subject) LabelledAttempt() int {
	attempt, _ := strconv.Atoi(strings.TrimPrefix(strings.Join(s.Codes, ""), attemptCode))
	return attempt
}
