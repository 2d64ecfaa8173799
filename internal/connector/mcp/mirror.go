package mcp

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"behest/internal/connector"
	"behest/internal/kernel/value"
)

// maxSafeInteger is the largest that the protocol lets a header carry.
const maxSafeInteger = 1<<53 - 1

// mirror is a request's parameters, with the listing that says which arguments its headers repeat.
type mirror struct {
	params  map[string]any
	listing *connector.Listing
}

type mirrorKey struct{}

// setMirrors repeats parts of a request in its headers, as 2026-07-28 requires.
func setMirrors(ctx context.Context, header http.Header, method string) {
	header.Set("Mcp-Method", method)
	m, ok := ctx.Value(mirrorKey{}).(mirror)
	name, named := cmp.Or(m.params["name"], m.params["uri"], m.params["taskId"]).(string)
	if !ok || !named || strings.HasPrefix(method, "notifications/") {
		return
	}
	header.Set("Mcp-Name", headerText(name))
	i := slices.IndexFunc(m.listing.Tools, func(t connector.Tool) bool { return t.Name == name })
	if i >= 0 && method == methodCall {
		definition, _ := value.Parse(m.listing.Tools[i].Definition)
		mirrorArgs(header, object(definition)["inputSchema"], object(m.params["arguments"]))
	}
}

// mirrorArgs sets a header for each argument whose schema has an x-mcp-header.
func mirrorArgs(header http.Header, schema any, args map[string]any) {
	for key, property := range object(object(schema)["properties"]) {
		mirrorArgs(header, property, object(args[key]))
		name, _ := object(property)["x-mcp-header"].(string)
		if text, ok := primitive(args[key]); ok && name != "" {
			header.Set("Mcp-Param-"+name, headerText(text))
		}
	}
}

func primitive(v any) (string, bool) {
	switch v := v.(type) {
	case string:
		return v, true
	case bool:
		return strconv.FormatBool(v), true
	case value.Number:
		d, _ := value.AsDecimal(v)
		n, whole := d.Int64()
		return strconv.FormatInt(n, 10), whole && -maxSafeInteger <= n && n <= maxSafeInteger
	}
	return "", false
}

// headerText wraps in base64 whatever a header would not carry unchanged.
func headerText(text string) string {
	const prefix, suffix = "=?base64?", "?="
	unsafe := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if unsafe || text != strings.TrimSpace(text) || strings.HasPrefix(text, prefix) {
		return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
	}
	return text
}

func object(v any) map[string]any {
	fields, _ := v.(map[string]any)
	return fields
}
