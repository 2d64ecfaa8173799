package standing

import (
	"fmt"
	"path/filepath"

	"behest/internal/load"
)

// Misread is an order whose task does not mean what it seems to, and so is not issued.
type Misread struct {
	Standing
	Problems load.Problems
}

// Misread lists such orders, which only an earlier release can have taken.
func (b *Book) Misread() ([]Misread, error) {
	orders, err := b.find(`TRUE`)
	if err != nil {
		return nil, err
	}
	var misread []Misread
	for _, o := range orders {
		if problems := load.MisreadTask(o.Task); len(problems) > 0 {
			misread = append(misread, Misread{o.Standing, problems})
		}
	}
	return misread, nil
}

// problem says why an order issues nothing, or is empty.
func (o *Order) problem() string {
	found := load.MisreadTask(o.Task)
	if len(found) == 0 {
		return ""
	}
	return fmt.Sprintf("line %d of %s does not mean what it seems to: %s. Mend the file, then remove the %s and add it again",
		found[0].Line, filepath.Base(found[0].File), found[0].Message, o.Kind)
}
