package http

import (
	"bytes"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/textproto"
	"path"
	"regexp"
	"slices"
	"strings"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/panics"
)

const mediaMultipart = "multipart/form-data"

var multipartMedia = regexp.MustCompile(`(?i)^` + mediaMultipart + `\s*(;|$)`)

// upload is a body that holds the content of bytes values. That is read only as it is sent.
type upload struct {
	media string
	// Each of files is sent after the text of the same index. There is one text more, to end with.
	texts []string
	files []value.Bytes
}

func (u *upload) size() int64 {
	var size int64
	for _, text := range u.texts {
		size += int64(len(text))
	}
	for _, file := range u.files {
		size += int64(file.Size)
	}
	return size
}

// open starts to write the body. That goes on until it has been read or closed.
func (u *upload) open(call connector.Call) io.ReadCloser {
	from, to := io.Pipe()
	panics.Go(func() {
		defer to.Close() // After a panic the body is short, and the request fails.
		to.CloseWithError(u.write(to, call))
	})
	return from
}

func (u *upload) write(w io.Writer, call connector.Call) error {
	for i, file := range u.files {
		if _, err := io.WriteString(w, u.texts[i]); err != nil {
			return err
		}
		if err := call.CopyBytes(w, file); err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, u.texts[len(u.files)])
	return err
}

// rawUpload sends the one bytes argument as the whole body.
func (e *endpoint) rawUpload(fields object) (*upload, error) {
	name := e.files[0]
	if fields[name] == nil {
		return nil, nil
	}
	file, ok := value.AsBytes(fields[name])
	if !ok {
		return nil, fmt.Errorf("%s: %w", name, connector.ErrNotBytes)
	}
	u := &upload{media: file.Type, texts: []string{"", ""}, files: []value.Bytes{file}}
	takes := func(pattern string) bool {
		matches, _ := path.Match(pattern, file.Type)
		return matches
	}
	switch {
	case slices.ContainsFunc(e.rawTypes, takes):
	case slices.Contains(e.rawTypes, operation.UnknownType):
		u.media = operation.UnknownType
	default:
		return nil, fmt.Errorf("%s is of type %s, and the operation takes %s", name, file.Type, strings.Join(e.rawTypes, " or "))
	}
	return u, nil
}

// multipartUpload sends the plain fields and then the files, since some servers read no field that follows a file.
func (e *endpoint) multipartUpload(fields object) (*upload, error) {
	plain := object{}
	for name, v := range fields {
		if !slices.Contains(e.files, name) {
			plain[name] = v
		}
	}
	pairs, err := e.pairs(plain, e.form)
	if err != nil {
		return nil, err
	}
	// Writes to a buffer never fail.
	var text bytes.Buffer
	form := multipart.NewWriter(&text)
	for _, name := range sorted(pairs) {
		if strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || strings.ContainsRune(`"\;%`, r) }) {
			return nil, fmt.Errorf("the field %s cannot be sent", value.Brief(name))
		}
		for _, v := range pairs[name] {
			_ = form.WriteField(name, v)
		}
	}
	u := &upload{media: form.FormDataContentType()}
	for _, name := range e.files {
		items, isList := fields[name].([]any)
		if !isList && fields[name] != nil {
			items = []any{fields[name]}
		}
		for _, item := range items {
			file, ok := value.AsBytes(item)
			if !ok {
				return nil, fmt.Errorf("%s: %w", name, connector.ErrNotBytes)
			}
			disposition := multipart.FileContentDisposition(name, file.Name)
			_, _ = form.CreatePart(textproto.MIMEHeader{"Content-Disposition": {disposition}, "Content-Type": {file.Type}})
			u.texts = append(u.texts, text.String())
			u.files = append(u.files, file)
			text.Reset()
		}
	}
	_ = form.Close()
	u.texts = append(u.texts, text.String())
	return u, nil
}

// takesBytes reports whether a route's argument is declared as a bytes value, or a list of them.
func takesBytes(property any) bool {
	s := as[object](property)
	if s["type"] == "array" {
		s = as[object](s["items"])
	}
	return slices.Contains(as[[]any](s["required"]), any(value.BytesKey))
}

// uploadBody adds the arguments of a document's body that is neither JSON, a URL-encoded form nor text.
func (b *builder) uploadBody(content object, required bool) error {
	offered := sorted(content)
	if i := slices.IndexFunc(offered, multipartMedia.MatchString); i >= 0 {
		return b.multipartBody(as[object](content[offered[i]]))
	}
	for _, kind := range offered {
		media, _, err := mime.ParseMediaType(kind)
		shape := as[object](content[kind])["schema"]
		if err == nil && !strings.HasPrefix(media, "multipart/") && (len(as[object](shape)) == 0 || b.isBinary(shape)) {
			b.rawTypes = append(b.rawTypes, media)
		}
	}
	if len(b.rawTypes) == 0 {
		return fmt.Errorf("its body is %s, and Behest sends only JSON, a form, text or bytes; "+
			"if the server takes one of those, write a route", strings.Join(offered, " or "))
	}
	if b.properties[wholeBody] != nil {
		return errBodyClash
	}
	b.media = operation.UnknownType
	b.files = []string{wholeBody}
	b.properties[wholeBody] = value.BytesSchema()
	if required {
		b.required = include(b.required, wholeBody)
	}
	return nil
}

func (b *builder) multipartBody(described object) error {
	shape := described["schema"]
	fields := b.members(shape)
	if len(fields) == 0 || !b.flatten(shape) {
		return fmt.Errorf("its body is %s, and its schema is no plain list of fields; write this operation as a route", mediaMultipart)
	}
	b.media = mediaMultipart
	hidden := b.readOnly(shape)
	for _, name := range sorted(fields) {
		switch {
		case hidden[name]:
			continue
		case b.isBinary(fields[name]):
			b.properties[name] = value.BytesSchema()
		case slices.ContainsFunc(b.parts(fields[name]), func(part object) bool { return b.isBinary(part["items"]) }):
			b.properties[name] = object{"type": "array", "items": value.BytesSchema()}
		default:
			continue
		}
		b.files = append(b.files, name)
	}
	return b.encodings(shape, as[object](described["encoding"]))
}

// isBinary reports whether a schema stands for raw content, as OpenAPI 3.0 or 3.1 writes that.
func (b *builder) isBinary(shape any) bool {
	return slices.ContainsFunc(b.parts(shape), func(part object) bool {
		return part["format"] == "binary" || has(part, "contentMediaType") && !has(part, "contentEncoding")
	})
}
