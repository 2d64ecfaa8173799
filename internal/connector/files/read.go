package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"behest/internal/connector/files/table"
	"behest/internal/kernel/value"
)

const (
	maxRead = 4 << 20
	// maxOpens bounds the tries at a file that others keep replacing.
	maxOpens = 5
)

func (c *Connector) read(args object) (object, error) {
	path := args["path"].(string)
	declared, typed := args["columns"].(object)
	if typed && args["format"] != "csv" {
		return nil, errors.New("columns applies only to CSV; add format: csv, or leave columns out")
	}
	data, err := c.load(path)
	for try := 1; try < maxOpens && errors.Is(err, errReplaced); try++ {
		data, err = c.load(path)
	}
	if err != nil {
		return nil, err
	}
	fields, err := decode(data, args["format"], declared)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return fields, nil
}

func (c *Connector) load(path string) ([]byte, error) {
	f, err := c.find(path, false)
	if err != nil {
		return nil, err
	}
	defer f.dir.release()
	// Without O_NONBLOCK, a pipe put in the file's place would wait for a writer.
	in, err := f.dir.OpenFile(f.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, explain(path, err)
	}
	defer in.Close()
	opened, err := in.Stat()
	if err := confirm(path, f.info, opened, err); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(in, maxRead+1))
	if err != nil {
		return nil, explain(path, err)
	}
	if len(data) > maxRead {
		return nil, fmt.Errorf("%s is larger than %d MiB; split it into smaller files", path, maxRead>>20)
	}
	return data, nil
}

func decode(data []byte, format any, declared object) (object, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%w; save the file as UTF-8", err)
	}
	for at := 0; at < len(data); {
		r, size := utf8.DecodeRune(data[at:])
		if r == utf8.RuneError && size == 1 {
			return nil, fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", lineAfter(data[:at]))
		}
		at += size
	}
	switch format {
	case "json":
		v, err := parseJSON(data)
		return object{"value": v}, err
	case "csv":
		columns := map[string]table.Type{}
		for name, kind := range declared {
			columns[name] = table.Type(kind.(string))
		}
		rows, err := table.Parse(string(data), columns)
		return object{"rows": rows}, err
	}
	return object{"text": string(data)}, nil
}

func parseJSON(data []byte) (any, error) {
	v, err := value.Parse(data)
	if err == nil {
		return v, nil
	}
	// Parse gives no position for text after the value; a second pass does.
	_, located := jsontext.AppendFormat(nil, data)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](located); ok {
		err = fmt.Errorf("line %d: %w", lineAfter(data[:syntax.ByteOffset]), syntax.Err)
	}
	return nil, fmt.Errorf("%w; correct the JSON, or read the file as text", err)
}

// lineAfter numbers the line on which start ends, whichever line ends it has.
func lineAfter(start []byte) int {
	count := func(end string) int { return bytes.Count(start, []byte(end)) }
	return 1 + count("\n") + count("\r") - count("\r\n")
}
