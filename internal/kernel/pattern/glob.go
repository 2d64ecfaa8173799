package pattern

import (
	"fmt"

	"github.com/bmatcuk/doublestar/v4"

	"behest/internal/kernel/work"
)

// MaxChoices is the most choices that [CheckGlob] lets a glob's braces make: {a,b}/{c,d} has four.
const MaxChoices = 10_000

// CheckGlob says why a well-formed glob is too large to use.
func CheckGlob(glob string) error {
	if shapeOf(glob).choices() > MaxChoices {
		return fmt.Errorf("the glob's braces multiply to more choices than the limit of %d", MaxChoices)
	}
	return nil
}

// Glob reports whether a well-formed glob matches a path.
func Glob(glob, path string, budget *work.Budget) (bool, error) {
	shape := shapeOf(glob)
	// Each choice is written out, one pair of braces at a time. What follows its first star is tried at each character.
	writing := work.Times(len(glob), 1+shape.braces)
	trying := work.Times(shape.fromStar, len(path)) / 2
	if !budget.Spend(work.Times(shape.choices(), 10+writing+trying)) || !budget.HasRoom(writing) {
		return false, budget.Err()
	}
	return doublestar.MatchUnvalidated(glob, path), nil
}

// shape is what makes a glob costly.
type shape struct {
	braces, commas int
	// fromStar is the length from the first star on.
	fromStar int
}

func shapeOf(glob string) (s shape) {
	for i := 0; i < len(glob); i++ {
		switch glob[i] {
		case '\\':
			i++
		case '{':
			s.braces++
		case ',':
			s.commas++
		case '*':
			s.fromStar = max(s.fromStar, len(glob)-i)
		}
	}
	return s
}

// choices bounds the choices that the braces make, however they nest. They are most if the commas are shared out evenly.
func (s shape) choices() int {
	choices := 1
	for i := range min(s.braces, s.commas) {
		commas := s.commas / s.braces
		if i < s.commas%s.braces {
			commas++
		}
		choices = work.Times(choices, 1+commas)
	}
	return choices
}
