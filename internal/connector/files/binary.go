package files

import (
	"bytes"
	"net/http"
	"path/filepath"
	"strings"

	"behest/internal/kernel/operation"
)

// sniffed is how much of a file's beginning says what it is.
const sniffed = 512

// containers gives, by the type of a file's first bytes and then by its extension, the types that only the extension tells apart.
var containers = map[string]map[string]string{
	"application/zip": {
		".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
		".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
		".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
		".odt":  "application/vnd.oasis.opendocument.text",
		".ods":  "application/vnd.oasis.opendocument.spreadsheet",
	},
	officeType:   {".doc": "application/msword", ".xls": "application/vnd.ms-excel"},
	"text/plain": {".csv": "text/csv", ".json": "application/json", ".md": "text/markdown"},
}

const (
	officeStart = "\xd0\xcf\x11\xe0"
	officeType  = "application/x-ole-storage"
)

// attachment types a file by its content, so that no name can pass it off as another kind.
func attachment(path string, data []byte) *operation.Attachment {
	media := mediaOf(data)
	if exact := containers[media][strings.ToLower(filepath.Ext(path))]; exact != "" {
		media = exact
	}
	return &operation.Attachment{Data: data, Type: media, Name: filepath.Base(path)}
}

func mediaOf(data []byte) string {
	if bytes.HasPrefix(data, []byte(officeStart)) {
		return officeType
	}
	media, _, _ := strings.Cut(http.DetectContentType(data), ";")
	return media
}

// isBinary reports whether a file that cannot be read as text is no text at all, and not merely in another encoding.
func isBinary(data []byte) bool {
	media := mediaOf(data)
	if media != operation.UnknownType {
		return !strings.HasPrefix(media, "text/")
	}
	// UTF-16 with no byte-order mark is full of NULs, and has no other control character.
	return bytes.ContainsFunc(data[:min(len(data), sniffed)], func(r rune) bool { return r > 0 && r < '\t' || r > '\r' && r < ' ' })
}
