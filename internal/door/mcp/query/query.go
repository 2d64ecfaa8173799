// Package query is behest_query: a bounded look into a value that its caller
// already has. It is the one place where an expression that no author wrote is
// evaluated, and that expression sees one row and nothing else. Start at [Parse].
package query

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
)

// Limits on one query.
const (
	// MaxCost is in the units of [expr.MaxCost].
	MaxCost = 2_000_000
	// MaxAnswer is in bytes of JSON.
	MaxAnswer = 256 << 10
	// maxLine is where a long line becomes several rows, in characters.
	maxLine = 1000
)

// Name is the tool's.
const Name = "behest_query"

//go:embed tool.json
var definition []byte

// Tool is the MCP definition.
var Tool, input = func() (map[string]any, *schema.Schema) {
	tool, err := value.Parse(definition)
	if err != nil {
		panic("tool.json: " + err.Error())
	}
	s, _ := schema.New(tool.(map[string]any)["inputSchema"])
	return tool.(map[string]any), s
}()

// Query is one call of the tool.
type Query struct {
	From          string
	Memory        map[string]any
	Field         value.Field
	Where, Select string
	Limit, Offset int
	CostOnly      bool `json:"cost_only"`

	where, project *expr.Expr
}

// Parse reads a call's arguments.
func Parse(args any) (*Query, error) {
	q := &Query{}
	if err := cmp.Or(input.Check(args), value.Decode([]byte(value.Text(args)), q)); err != nil {
		return nil, err
	}
	if (q.From == "") == (q.Memory == nil) {
		return nil, errors.New("give one of from and memory")
	} else if q.Field != "" && !q.Field.Valid() {
		return nil, fmt.Errorf("field must be like rows or order.items, not %s", value.Brief(q.Field))
	}
	var whereErr, selectErr error
	q.where, whereErr = compile(cmp.Or(q.Where, "true"))
	q.project, selectErr = compile(cmp.Or(q.Select, "row"))
	return q, cmp.Or(whereErr, selectErr)
}

var (
	// CEL counts what a step cost only once it has been taken. These could make one step huge.
	swelling = regexp.MustCompile(`\b(replace|join|format|matches)\b(\s|//[^\n]*\n)*\(`)
	loop     = regexp.MustCompile(`\b(map|filter|all|exists|exists_one)\b(\s|//[^\n]*\n)*\(`)
)

func compile(source string) (*expr.Expr, error) {
	if swelling.MatchString(source) || len(loop.FindAllString(source, -1)) > 1 {
		return nil, errors.New("an expression in a query may have one loop, and no replace, join, format or matches")
	}
	e, err := expr.Compile(source)
	if err != nil {
		return nil, fmt.Errorf("%s is not an expression: %w", value.Brief(source), err)
	}
	for _, r := range e.Refs() {
		if r.Root != "row" && r.Root != "index" {
			return nil, fmt.Errorf("there is no variable %q; a query has row and index", r.Root)
		}
	}
	return e, nil
}

// Call is the call of memory that the query stands for.
func (q *Query) Call() (op string, args map[string]any) {
	args = maps.Clone(q.Memory)
	delete(args, "op")
	if q.Memory["op"] == "search" && args["limit"] == nil {
		args["limit"] = value.Number("100")
	}
	return "memory." + q.Memory["op"].(string), args
}

// MemoryCost is the answer to a query of memory that asks only for its cost.
var MemoryCost = map[string]any{"calls": value.Number("1"), "max_cost": number(MaxCost)}

func number(n int) value.Number { return value.Int(int64(n)).Number() }

// Run answers the query from a value, in at most room bytes.
func (q *Query) Run(v any, room int) (map[string]any, error) {
	rows, err := q.rows(v)
	if err != nil {
		return nil, err
	}
	estimate := len(rows)*(1+len(q.Where)/4) + min(q.Limit, len(rows))*(1+len(q.Select)/4) + len(value.Text(rows))/10
	for i := 0; i < len(rows) && estimate <= MaxCost && loop.MatchString(q.Where+" "+q.Select); i++ {
		// A loop may compare each part of a row with the whole of it, which CEL counts as one step.
		size := len(value.Text(rows[i]))
		estimate += size * size / 1000
	}
	if q.CostOnly {
		return map[string]any{"rows": number(len(rows)), "cost": number(estimate), "max_cost": number(MaxCost)}, nil
	}
	found, matched, spent := []any{}, 0, 0
	for i := 0; i < len(rows) && max(spent, estimate) <= MaxCost; i++ {
		vars := expr.Vars(nil).With("row", rows[i]).With("index", number(i))
		holds, cost, err := q.where.Measure(vars)
		if _, isBoolean := holds.(bool); !isBoolean {
			return nil, fmt.Errorf("row %d: %w", i, cmp.Or(err, errors.New("where gives neither true nor false")))
		}
		if spent += cost; holds == false {
			continue
		}
		if matched++; matched <= q.Offset || len(found) == q.Limit {
			continue
		}
		row := rows[i]
		if q.Select != "" {
			if row, cost, err = q.project.Measure(vars); err != nil {
				return nil, fmt.Errorf("row %d: %w", i, err)
			}
			spent += cost
		}
		size := weight(row)
		if size <= room {
			size = len(value.Text(row))
		}
		if found, room = append(found, row), room-size; room < 0 {
			return nil, fmt.Errorf("only %d of these rows fit in one answer; lower the limit, or select less of each", len(found)-1)
		}
	}
	if max(spent, estimate) > MaxCost {
		return nil, fmt.Errorf("the query costs more than %d; name a smaller field, or simplify where", MaxCost)
	}
	more := matched > q.Offset+len(found)
	if fields, _ := v.(map[string]any); q.Memory != nil && fields["more"] == true {
		more = true
	}
	return map[string]any{"rows": found, "matched": number(matched), "more": more, "cost": number(spent)}, nil
}

// weight counts the bytes of a value's texts and keys. A selection can repeat one text so often that it could never be written out.
func weight(v any) (bytes int) {
	switch v := v.(type) {
	case string:
		return len(v)
	case []any:
		for _, item := range v {
			bytes += weight(item)
		}
	case map[string]any:
		for key, field := range v {
			bytes += len(key) + weight(field)
		}
	}
	return bytes
}

func (q *Query) rows(v any) (rows []any, err error) {
	fields, _ := v.(map[string]any)
	switch parts := slices.DeleteFunc(slices.Collect(maps.Values(fields)), func(v any) bool { return value.Kind(v) != "a list" }); {
	case q.Field != "":
		q.Field.Visit(v, func(field, _ any) { rows = append(rows, field) })
		if rows == nil && !strings.Contains(string(q.Field), value.EachItem) {
			return nil, fmt.Errorf("it has no field %s; it is %s", q.Field, Outline(v))
		} else if strings.Contains(string(q.Field), value.EachItem) {
			return rows, nil
		}
		v, rows = rows[0], nil
	case len(parts) == 1 && (q.Memory == nil || q.Memory["op"] == "search"):
		v = parts[0]
	case value.Kind(fields["text"]) == "a string":
		v = fields["text"]
	}
	switch v := v.(type) {
	case []any:
		return v, nil
	case string:
		for line := range strings.Lines(v) {
			for piece := range slices.Chunk([]rune(line), maxLine) {
				rows = append(rows, string(piece))
			}
		}
		return rows, nil
	}
	return []any{v}, nil
}

// Outline says what sort of value v is, and none of what it holds but the names of a few fields.
func Outline(v any) string { return outline(v, 2) }

func outline(v any, depth int) string {
	switch v := v.(type) {
	case string:
		return fmt.Sprintf("a text of %d bytes", len(v))
	case []any:
		if len(v) > 0 && depth > 0 {
			return fmt.Sprintf("a list of %d, the first %s", len(v), outline(v[0], depth-1))
		}
		return fmt.Sprintf("a list of %d", len(v))
	case map[string]any:
		var fields []string
		for _, name := range slices.Sorted(maps.Keys(v))[:min(len(v), 8)] {
			if fields = append(fields, fmt.Sprintf("%.30s", name)); depth > 1 {
				fields[len(fields)-1] += " (" + outline(v[name], depth-1) + ")"
			}
		}
		return fmt.Sprintf("an object with %d fields: %s", len(v), strings.Join(fields, ", "))
	}
	return value.Kind(v)
}
