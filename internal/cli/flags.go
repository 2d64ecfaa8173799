package cli

import (
	"encoding/json"
	"strings"

	"behest/internal/kernel/value"
)

// pairs reads the values of a flag that is given as NAME=VALUE.
func pairs(flag string, given []string) (map[string]string, error) {
	all := map[string]string{}
	for _, pair := range given {
		name, text, ok := strings.Cut(pair, "=")
		if _, twice := all[name]; !ok || twice || strings.ToValidUTF8(pair, "") != pair {
			return nil, usage("%s %q will not do; give each %s once, as NAME=VALUE in UTF-8", flag, pair, flag[2:])
		}
		all[name] = text
	}
	return all, nil
}

// typed reads what a person typed as JSON if it is a list, an object or in quotes, and as text otherwise.
func typed(text string) (json.RawMessage, error) {
	if trimmed := strings.TrimSpace(text); text == "" {
		return nil, nil
	} else if trimmed == "" || !strings.ContainsAny(trimmed[:1], `{["`) {
		return json.RawMessage(value.Text(text)), nil
	}
	if _, err := value.Parse([]byte(text)); err != nil {
		return nil, usage("%s begins as JSON, and is not: %w", value.Brief(text), err)
	}
	return json.RawMessage(text), nil
}
