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
	"math"
	"regexp"
	"slices"
	"strings"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

// Limits on one query.
const (
	// MaxCost is in operations, as an [expr.Counted] counts them.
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

	where, project expr.Counted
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
	// The estimate of a query's cost cannot foresee what these, or a second loop, would take.
	swelling = regexp.MustCompile(`\b(replace|join|format|matches)\b(\s|//[^\n]*\n)*\(`)
	loop     = regexp.MustCompile(`\b(map|filter|all|exists|exists_one)\b(\s|//[^\n]*\n)*\(`)
)

func compile(source string) (expr.Counted, error) {
	if swelling.MatchString(source) || len(loop.FindAllString(source, -1)) > 1 {
		return expr.Counted{}, errors.New("an expression in a query may have one loop, and no replace, join, format or matches")
	}
	e, err := expr.CompileCounted(source)
	if err != nil {
		return expr.Counted{}, fmt.Errorf("%s is not an expression: %w", value.Brief(source), err)
	}
	for _, r := range e.Refs() {
		if r.Root != "row" && r.Root != "index" {
			return expr.Counted{}, fmt.Errorf("there is no variable %q; a query has row and index", r.Root)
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

var errCost = fmt.Errorf("the query costs more than %d; name a smaller field, or simplify where", MaxCost)

// Run answers the query from a value, in at most room bytes.
func (q *Query) Run(v any, room int) (map[string]any, error) {
	rows, err := q.rows(v)
	if err != nil {
		return nil, err
	}
	estimate := len(rows)*(1+len(q.Where)/4) + min(q.Limit, len(rows))*(1+len(q.Select)/4) + sizeOfRows(rows)/10
	loops := loop.MatchString(q.Where + " " + q.Select)
	for i := 0; i < len(rows) && estimate <= MaxCost && loops; i++ {
		// A loop may compare each part of a row with the whole of it, which CEL counts as one step.
		size := value.EncodedSize(rows[i], math.MaxInt)
		estimate += size * size / 1000
	}
	if q.CostOnly {
		return map[string]any{"rows": number(len(rows)), "cost": number(estimate), "max_cost": number(MaxCost)}, nil
	}
	found, matched, spent := []any{}, 0, 0
	budget := work.New("the query", expr.MaxSteps, work.MaxMemory)
	for i := 0; i < len(rows) && max(spent, estimate) <= MaxCost; i++ {
		vars := expr.Vars(nil).With("row", rows[i]).With("index", number(i))
		holds, cost, err := q.where.Measure(vars, budget)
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
			if row, cost, err = q.project.Measure(vars, budget); err != nil {
				return nil, fmt.Errorf("row %d: %w", i, err)
			}
			spent += cost
		}
		found = append(found, row)
		room -= value.EncodedSize(row, room)
		if room < 0 {
			return nil, fmt.Errorf("only %d of these rows fit in one answer; lower the limit, or select less of each", len(found)-1)
		}
	}
	if max(spent, estimate) > MaxCost {
		return nil, errCost
	}
	more := matched > q.Offset+len(found)
	if fields, _ := v.(map[string]any); q.Memory != nil && fields["more"] == true {
		more = true
	}
	return map[string]any{"rows": found, "matched": number(matched), "more": more, "cost": number(spent)}, nil
}

// sizeOfRows is the length of rows as JSON, in which none at all are null.
func sizeOfRows(rows []any) int {
	if rows == nil {
		return len("null")
	}
	return value.EncodedSize(rows, math.MaxInt)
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
		// Each line costs at least one operation, and takes many times its bytes as a row.
		if strings.Count(v, "\n") > MaxCost {
			return nil, errCost
		}
		for line := range strings.Lines(v) {
			rows = appendPieces(rows, line)
		}
		return rows, nil
	}
	return []any{v}, nil
}

// appendPieces adds a line as rows of at most [maxLine] characters.
func appendPieces(rows []any, line string) []any {
	start, characters := 0, 0
	for i := range line {
		if characters == maxLine {
			rows = append(rows, line[start:i])
			start, characters = i, 0
		}
		characters++
	}
	return append(rows, line[start:])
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
