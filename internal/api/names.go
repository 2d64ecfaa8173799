package api

import (
	"path"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

// schemaNamer names a schema after its type, and after its package too where another type has that name already.
func schemaNamer() func(reflect.Type, string) string {
	owners := map[string]string{}
	return func(t reflect.Type, hint string) string {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		name := huma.DefaultSchemaNamer(t, hint)
		if t.Kind() != reflect.Struct || t.Name() == "" {
			return name
		} else if owners[name] == "" {
			owners[name] = t.PkgPath()
		}
		if from := path.Base(t.PkgPath()); owners[name] != t.PkgPath() {
			return strings.ToUpper(from[:1]) + from[1:] + name
		}
		return name
	}
}
