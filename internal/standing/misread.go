package standing

import "behest/internal/load"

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
