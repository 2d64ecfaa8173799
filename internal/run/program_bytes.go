package run

import (
	"fmt"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/run/runner"
)

// programExit is what came of a program: its output with the content that this mentions, or else a fault.
type programExit struct {
	output   any
	incoming []*ledger.Incoming
	fault    *act.Fault
}

// prepareExit readies the content in a program's output to be stored, outside any transaction.
func (c *Coordinator) prepareExit(run string, output any, fault *act.Fault) programExit {
	if fault != nil {
		return programExit{fault: fault}
	}
	var incoming []*ledger.Incoming
	output, err := runner.WithBytes(output, func(given operation.Attachment) (value.Bytes, error) {
		clean := given.Cleaned(c.scrub)
		if len(clean.Data) > operation.MaxBytes {
			return value.Bytes{}, operation.ErrTooManyBytes
		}
		in, err := c.ledger.PrepareBytes(entry.TreeOf(run), clean)
		if err != nil {
			return value.Bytes{}, err
		}
		incoming = append(incoming, in)
		return in.Value, nil
	})
	if err != nil {
		return programExit{fault: act.Fail(fmt.Errorf("the bytes in the program's output cannot be kept: %w", err))}
	}
	return programExit{output: output, incoming: incoming}
}
