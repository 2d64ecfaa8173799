package operation

import (
	"fmt"

	"behest/internal/kernel/value"
)

// ParseArgs reads arguments strictly, and within the limits. None at all are an empty object.
func ParseArgs(raw []byte) (any, error) {
	if len(raw) > MaxArgs {
		return nil, fmt.Errorf("the arguments are larger than %d MiB", MaxArgs>>20)
	}
	if len(raw) == 0 || string(raw) == "null" {
		return map[string]any{}, nil
	}
	args, err := value.Parse(raw)
	if err != nil {
		return nil, fmt.Errorf("the arguments cannot be read: %w", err)
	}
	return args, nil
}
