package operation

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"behest/internal/kernel/value"
)

var errLargeArgs = fmt.Errorf("the arguments are larger than %d MiB", MaxArgs>>20)

// ParseArgs reads arguments strictly, and within the limits. None at all are an empty object.
func ParseArgs(raw []byte) (any, error) {
	if len(raw) > MaxArgs {
		return nil, errLargeArgs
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

// CheckArgs holds arguments that were computed to the limits of [ParseArgs], without writing them out to read them again.
func CheckArgs(args map[string]any) error {
	if value.EncodedSize(args, MaxArgs) > MaxArgs {
		return errLargeArgs
	}
	if isReadable(args, 0) {
		return nil
	}
	_, err := ParseArgs([]byte(value.Text(args)))
	return err
}

// isReadable is true if v's JSON is sure to be read back.
func isReadable(v any, depth int) bool {
	switch v := v.(type) {
	case nil, bool, string:
		return true
	case value.Number:
		_, inRange := value.AsDecimal(v)
		return inRange
	case []any:
		return depth < value.MaxDepth && !slices.ContainsFunc(v, func(item any) bool { return !isReadable(item, depth+1) })
	case map[string]any:
		for key, field := range v {
			if !utf8.ValidString(key) || !isReadable(field, depth+1) {
				return false
			}
		}
		return depth < value.MaxDepth
	}
	return false
}
