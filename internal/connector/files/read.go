package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"behest/internal/connector"
	"behest/internal/connector/files/table"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

const (
	maxText = 4 << 20
	// maxOpens bounds the tries at a file that others keep replacing.
	maxOpens = 5
)

func (c *Connector) read(call connector.Call) (operation.Result, error) {
	args := call.Args()
	path := args["path"].(string)
	for _, name := range []string{"columns", "totals"} {
		if args[name] != nil && args["format"] != "csv" {
			return operation.Result{}, fmt.Errorf("%s applies only to CSV; add format: csv, or leave %[1]s out", name)
		}
	}
	if args["encoding"] != nil && args["format"] == "bytes" {
		return operation.Result{}, errors.New("bytes have no encoding; leave that out")
	}
	data, err := c.load(call, path)
	if err != nil {
		return operation.Result{}, err
	}
	if args["format"] != "bytes" {
		fields, err := textFields(call, path, data)
		if err == nil {
			return operation.Result{Structured: fields}, nil
		}
		if args["format"] != nil || args["encoding"] != nil || !isBinary(data) {
			return operation.Result{}, err
		}
	}
	return operation.Result{Structured: object{}, Attachment: attachment(path, data)}, nil
}

// load reads a file, and tries again if that is replaced while it is being opened.
func (c *Connector) load(call connector.Call, path string) ([]byte, error) {
	for try := 1; ; try++ {
		data, err := c.loadOnce(call, path)
		if try == maxOpens || !errors.Is(err, errReplaced) {
			return data, err
		}
	}
}

func (c *Connector) loadOnce(call connector.Call, path string) ([]byte, error) {
	f, err := c.find(path, false)
	if err != nil {
		return nil, err
	}
	defer f.dir.release()
	in, opened, err := f.open()
	if err != nil {
		return nil, err
	}
	defer in.Close()
	size := int(min(opened.Size(), operation.MaxBytes))
	if size > connector.SmallAnswer {
		if err := call.MakeRoomToRead(size); err != nil {
			return nil, err
		}
	}
	var data bytes.Buffer
	data.Grow(size + bytes.MinRead)
	if _, err := data.ReadFrom(io.LimitReader(in, operation.MaxBytes+1)); err != nil {
		return nil, explain(path, err)
	}
	if data.Len() > operation.MaxBytes {
		return nil, fmt.Errorf("%s is too large: a read takes %d MiB of text, or %d MiB of bytes; split it into smaller files",
			path, maxText>>20, operation.MaxBytes>>20)
	}
	return data.Bytes(), nil
}

func textFields(call connector.Call, path string, data []byte) (object, error) {
	if len(data) > maxText {
		return nil, fmt.Errorf("%s is larger than %d MiB; split it into smaller files, or give format: bytes", path, maxText>>20)
	}
	fields, err := decode(call, data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return fields, nil
}

func decode(call connector.Call, data []byte) (object, error) {
	args := call.Args()
	label, _ := args["encoding"].(string)
	text, assumed, err := decodeText(data, label)
	if err != nil {
		return nil, err
	}
	fields := object{}
	if assumed != "" {
		fields["encoding"] = assumed
	}
	switch args["format"] {
	case "json":
		fields["value"], err = parseJSON(call, []byte(text))
	case "csv":
		fields["rows"], err = parseCSV(call, text)
	default:
		fields["text"] = text
	}
	return fields, err
}

func parseCSV(call connector.Call, text string) ([]any, error) {
	if err := call.MakeRoom(len(text), table.Footprint(text)); err != nil {
		return nil, err
	}
	args := call.Args()
	declared, _ := args["columns"].(object)
	columns := map[string]table.Type{}
	for name, kind := range declared {
		columns[name] = table.Type(kind.(string))
	}
	totals, _ := args["totals"].(string)
	return table.Parse(text, columns, table.Totals(totals))
}

func parseJSON(call connector.Call, data []byte) (any, error) {
	if err := call.MakeRoomFor(data); err != nil {
		return nil, err
	}
	v, err := value.Parse(data)
	if err == nil {
		return v, nil
	}
	// Parse gives no position for text after the value; a second pass does.
	_, located := jsontext.AppendFormat(nil, data)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](located); ok {
		err = fmt.Errorf("line %d: %w", lineAfter(string(data[:syntax.ByteOffset])), syntax.Err)
	}
	return nil, fmt.Errorf("%w; correct the JSON, or read the file as text", err)
}
