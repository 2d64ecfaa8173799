package bounds

import (
	"slices"

	"behest/internal/kernel/value"
)

// amount is an upper bound. The zero amount is nothing at all.
type amount struct {
	n       value.Decimal
	endless bool
	// by names the limits that it comes from, and needs the missing inputs that might lower it.
	by, needs []string
}

var endless = amount{endless: true}

func exactly(n int, by ...string) amount { return amount{n: value.Int(int64(n)), by: by} }

func (a amount) zero() bool { return !a.endless && a.n.Sign() == 0 }

func (a amount) below(b amount) bool { return !a.endless && (b.endless || a.n.Cmp(b.n) < 0) }

func (a amount) because(by string) amount {
	a.by = union(a.by, []string{by})
	return a
}

func union(a, b []string) []string {
	for _, item := range b {
		if !slices.Contains(a, item) {
			a = append(slices.Clip(a), item)
		}
	}
	return a
}

// with is n, with the grounds of two amounts.
func (a amount) with(b amount, n value.Decimal) amount {
	return amount{n: n, endless: a.endless || b.endless, by: union(a.by, b.by), needs: union(a.needs, b.needs)}
}

func (a amount) plus(b amount) amount {
	switch {
	case a.zero() == b.zero():
		return a.with(b, a.n.Add(b.n))
	case a.zero():
		return b
	}
	return a
}

func (a amount) times(b amount) amount {
	if a.zero() {
		return a
	}
	if b.zero() {
		return b
	}
	n, err := a.n.Mul(b.n)
	product := a.with(b, n)
	product.endless = product.endless || err != nil
	return product
}

// fits is how many calls that each cost at least so much fit into a.
func (a amount) fits(each value.Decimal) amount {
	if each.Sign() <= 0 {
		return endless
	}
	quotient, err := a.n.Div(each)
	a.n, _ = quotient.Split()
	a.endless = a.endless || err != nil
	return a
}

// least is the tightest of several bounds on one thing; of equal ones, the first.
func least(a amount, others ...amount) amount {
	for _, b := range others {
		needs := union(a.needs, b.needs)
		if b.below(a) {
			a = b
		}
		a.needs = needs
	}
	return a
}

// greatest bounds whichever of two things happens.
func greatest(a, b amount) amount {
	needs := union(a.needs, b.needs)
	if a.below(b) || a.zero() && b.zero() && a.by == nil {
		a = b
	}
	a.needs = needs
	return a
}

// key is one meter of one operation, or of all of them together if op is empty.
type key struct{ op, meter string }

// tally bounds what some work charges. What it does not hold is not charged.
type tally map[key]amount

func (t tally) merge(other tally, how func(a, b amount) amount) tally {
	for k, a := range other {
		t[k] = how(t[k], a)
	}
	return t
}

func (t tally) times(n amount) tally {
	scaled := tally{}
	for k, a := range t {
		scaled[k] = n.times(a)
	}
	return scaled
}
