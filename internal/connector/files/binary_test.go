package files

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

func realTempDir(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestABinaryFileIsTypedByItsContent(t *testing.T) {
	const pdf = "%PDF-1.7\n"
	dir := realTempDir(t)
	for _, test := range []struct{ name, content, format, want string }{
		{"a.txt", pdf, "", "application/pdf"},
		{"a.png", "\x89PNG\r\n\x1a\n\x00", "", "image/png"},
		{"a.XLSX", "PK\x03\x04\x14\x00", "", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"},
		{"a.xls", officeStart + "\x00", "", "application/vnd.ms-excel"},
		{"a.pdf", "\x7fELF\x02\x01\x00", "", operation.UnknownType},
		{"b.pdf", "<html>", "bytes", "text/html"},
		{"a.csv", "a,b\n", "bytes", "text/csv"},
		{"notes", "BMW and others", "", "text"},
		{"most", pdf + strings.Repeat("x", operation.MaxBytes-len(pdf)), "", "application/pdf"},
		{"more", pdf + strings.Repeat("x", operation.MaxBytes-len(pdf)+1), "", "8 MiB of bytes"},
	} {
		args := object{"path": filepath.Join(dir, test.name)}
		if test.format != "" {
			args["format"] = test.format
		}
		if err := os.WriteFile(args["path"].(string), []byte(test.content), 0o600); err != nil {
			t.Fatal(err)
		}
		result, err := New().Do(t.Context(), connectortest.Read(t, "read", value.Text(args)))
		switch a := result.Attachment; {
		case err != nil:
			if !strings.Contains(err.Error(), test.want) {
				t.Errorf("%s: %v", test.name, err)
			}
		case a == nil:
			if test.want != "text" {
				t.Errorf("%s is read as text", test.name)
			}
		case a.Type != test.want || a.Name != test.name || string(a.Data) != test.content:
			t.Errorf("%s is %s, named %s, of %d bytes", test.name, a.Type, a.Name, len(a.Data))
		}
	}
}

func TestContentThatBreaksOffLeavesTheFileAsItWas(t *testing.T) {
	dir := realTempDir(t)
	path := filepath.Join(dir, "f")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	b := value.Bytes{Digest: strings.Repeat("0", 64), Size: 8, Type: "a/b", Name: "n"}
	call := connectortest.Call(t, "write", value.Text(object{"path": path, "bytes": b}))
	call.Content = func(w io.Writer, _ string) error {
		_, _ = io.WriteString(w, "half")
		return errors.New("the rest is damaged")
	}
	_, err := New().Do(t.Context(), call)
	kept, _ := os.ReadFile(path)
	entries, _ := os.ReadDir(dir)
	if !connector.Unsent(err) || string(kept) != "old" || len(entries) != 1 {
		t.Errorf("it gave %v, and left %q among %d files", err, kept, len(entries))
	}
}
