package expr

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

// MaxResult bounds what an expression gives, in bytes of JSON.
const MaxResult = 32 << 20

var errResultSize = fmt.Errorf("the result is past the %w of %d MiB, or of %d MiB of memory",
	work.ErrLimit, MaxResult>>20, value.MaxFootprint>>20)

// result turns what CEL gave into a value. A part that occurs many times is charged each time,
// since it will be written out, compared and read back so.
type result struct {
	*meter
	// These are of the value so far: its parts, the bytes of its JSON, and its [value.Footprint].
	parts, size, footprint int
}

// finish stands outside CEL's interpreter, so it recovers from [meter.stopUnless] itself.
func (r *result) finish(out ref.Val) (v any, err error) {
	defer func() {
		switch stopped := recover().(type) {
		case nil:
		case interpreter.EvalCancelledError:
			err = stopped
		default:
			panic(stopped)
		}
	}()
	return r.convert(out, 0)
}

func (r *result) convert(v ref.Val, depth int) (any, error) {
	r.parts++
	r.spend(nodeSteps)
	if depth > value.MaxDepth {
		return nil, errors.New("the result is too large or nests too deeply")
	}
	if d, ok := asNumber(v); ok {
		r.spend(work.OfDigits(digitsOf(v)))
		return r.scalar(d.Number())
	}
	switch v := v.(type) {
	case types.Null:
		return r.scalar(nil)
	case types.Bool, types.String:
		return r.scalar(v.Value())
	case types.Timestamp:
		return r.scalar(v.UTC().Format(time.RFC3339Nano))
	case types.Duration:
		return r.scalar(v.String())
	case traits.Lister:
		return r.list(v, depth)
	case traits.Mapper:
		return r.object(v, depth)
	}
	return nil, fmt.Errorf("%s is not a JSON value", v.Type().TypeName())
}

func (r *result) scalar(v any) (any, error) {
	r.spend(value.Size(v) / 2)
	return v, r.grow(value.EncodedSize(v, MaxResult), value.Footprint(v))
}

func (r *result) grow(size, footprint int) error {
	r.size += size
	r.footprint += footprint
	if r.size > MaxResult || r.footprint > value.MaxFootprint {
		return errResultSize
	}
	return nil
}

func (r *result) list(v traits.Lister, depth int) (any, error) {
	size := sizeOf(v)
	r.spend(size)
	if err := r.grow(max(size+1, len("[]")), value.FootprintOfList(size)); err != nil {
		return nil, err
	}
	list := make([]any, size)
	for i := range list {
		item, err := r.convert(v.Get(types.Int(i)), depth+1)
		if err != nil {
			return nil, err
		}
		list[i] = item
	}
	return list, nil
}

func (r *result) object(v traits.Mapper, depth int) (any, error) {
	size := sizeOf(v)
	r.spend(3 * nodeSteps * (1 + size))
	if err := r.grow(max(2*size+1, len("{}")), value.FootprintOfObject(size)); err != nil {
		return nil, err
	}
	if row, ok := v.Value().(map[string]any); ok && isFinished(row) {
		return row, r.share(row)
	}
	object := make(map[string]any, size)
	for it := v.Iterator(); it.HasNext() == types.True; {
		key, ok := it.Next().(types.String)
		if !ok {
			return nil, errors.New("an object's keys must be strings")
		}
		r.spend(len(key) / 2)
		if err := r.grow(value.EncodedSize(string(key), MaxResult), len(key)); err != nil {
			return nil, err
		}
		field, err := r.convert(v.Get(key), depth+1)
		if err != nil {
			return nil, err
		}
		object[string(key)] = field
	}
	return object, nil
}

// isFinished reports whether converting a variable's object would only copy it. A number such as 5.0 would be rewritten.
func isFinished(object map[string]any) bool {
	const longestInt = 18
	for _, field := range object {
		switch field := field.(type) {
		case nil, bool, string:
		case value.Number:
			if len(field) > longestInt || strings.ContainsAny(string(field), "-.eE") {
				return false
			}
		default:
			return false
		}
	}
	return true
}

// share counts the fields of an object that the result holds as it is.
func (r *result) share(object map[string]any) error {
	r.parts += len(object)
	r.spend(value.Size(object) / 2)
	punctuation := max(2*len(object)+1, len("{}"))
	return r.grow(value.EncodedSize(object, MaxResult)-punctuation, value.Footprint(object)-value.FootprintOfObject(len(object)))
}
