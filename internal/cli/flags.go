package cli

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/load/source"
)

// parsePairs reads the values of a flag that is given as NAME=VALUE.
func parsePairs(flag string, given []string) (map[string]string, error) {
	all := map[string]string{}
	for _, pair := range given {
		name, text, ok := strings.Cut(pair, "=")
		_, twice := all[name]
		if !ok || twice || !utf8.ValidString(pair) {
			return nil, usage("%s %q will not do; give each %s once, as NAME=VALUE in UTF-8", flag, pair, strings.TrimPrefix(flag, "--"))
		}
		all[name] = text
	}
	return all, nil
}

// jsonOrText reads what a person typed as JSON if it is a list, an object or in quotes, and as text otherwise.
func jsonOrText(text string) (json.RawMessage, error) {
	if text == "" {
		return nil, nil
	}
	trimmed := strings.TrimSpace(text)
	if trimmed == "" || !strings.ContainsAny(trimmed[:1], `{["`) {
		return json.RawMessage(value.Text(text)), nil
	}
	if _, err := value.Parse([]byte(text)); err != nil {
		return nil, usage("%s begins as JSON, and is not: %w", value.Brief(text), err)
	}
	return json.RawMessage(text), nil
}

// readFile reads a file for the server, with those that it refers to. Its folder is resolved, since `files` follows no link.
func readFile(path string) (wire.File, error) {
	text, err := source.Read(path)
	if err != nil {
		return wire.File{}, usage("%w; give the path of a YAML or JSON file", err)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return wire.File{}, err
	}
	dir, err = filepath.EvalSymlinks(dir)
	if err != nil {
		return wire.File{}, err
	}
	file := source.File{Path: filepath.Join(dir, filepath.Base(path)), Text: text}
	if _, err := file.Gather(); err != nil {
		return wire.File{}, usage("%w", err)
	}
	return wire.File{File: file.Path, Base64: text, Others: file.Others}, nil
}

// readOptionalFile is readFile for a flag that may be left out. It then gives nil.
func readOptionalFile(path string) (*wire.File, error) {
	if path == "" {
		return nil, nil
	}
	file, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return &file, nil
}
