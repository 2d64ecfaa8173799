package schema

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"behest/internal/kernel/pattern"
	"behest/internal/kernel/work"
)

// Charge pays for compiling a schema, and for keeping it. [New] and [Foreign] bound one schema; this is for bounding many together.
func Charge(source any, budget *work.Budget) error {
	s := survey{budget: budget}
	s.visit(source, 0, 0)
	if s.nestedAnchor {
		return errors.New("it has a $dynamicAnchor or $recursiveAnchor below its top, so the work of checking it cannot be bounded")
	}
	// The compiler looks for each schema in a list of all the others, and copies its index for each reference to an odd place.
	budget.Spend(work.Times(s.nodes, s.nodes/2+s.placeBytes/64+8*s.oddRefs))
	return budget.Err()
}

// survey walks a schema's source. It takes every object, list and boolean for a schema, since a $ref can make it one.
type survey struct {
	budget *work.Budget
	nodes  int
	// placeBytes adds up the lengths of the JSON pointers of the nodes.
	placeBytes int
	// oddRefs counts the references to anything but a whole definition.
	oddRefs      int
	nestedAnchor bool
}

func (s *survey) visit(v any, depth, place int) {
	const nodeSteps, nodeBytes = 2000, 700
	switch v.(type) {
	case map[string]any, []any, bool:
		s.nodes++
		s.placeBytes += place
		s.budget.Spend(nodeSteps + depth*place/4)
		s.budget.Reserve(nodeBytes + 2*place)
	default:
		s.budget.Spend(200 + place/4 + 8*work.OfValue(v))
	}
	if s.budget.Err() != nil {
		return
	}
	list, _ := v.([]any)
	for _, item := range list {
		s.visit(item, depth+1, place+len("/1000"))
	}
	object, _ := v.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		s.keyword(key, object[key], depth)
		s.visit(object[key], depth+1, place+1+len(key))
	}
}

func (s *survey) keyword(key string, v any, depth int) {
	text, isText := v.(string)
	switch key {
	case "pattern":
		s.pattern(text)
	case "patternProperties":
		patterns, _ := v.(map[string]any)
		for source := range patterns {
			s.pattern(source)
		}
	case "$ref", "$dynamicRef", "$recursiveRef":
		isDefinition := strings.HasPrefix(text, "#/$defs/") || strings.HasPrefix(text, "#/definitions/")
		if isText && (!isDefinition || strings.Count(text, "/") > 2) {
			s.oddRefs++
		}
	case "$dynamicAnchor", "$recursiveAnchor":
		s.nestedAnchor = s.nestedAnchor || (depth > 0 && (isText || v == true))
	}
}

func (s *survey) pattern(source string) {
	// It is read once against the schema of schemas, and once more to be kept.
	steps, bytes := pattern.CostOfParsing(source)
	s.budget.Spend(2 * steps)
	s.budget.HasRoom(bytes)
}
