package decision

import (
	"fmt"
	"slices"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// overSum says why a permit's sum has no room for the call. If it has, the call's share goes into use.
func (j *judge) overSum(link *grant.Link, p *grant.Permit, use *Use) *Reason {
	if p.Sum == nil || j.Resend || j.Redirect {
		return nil
	}
	withShare := *use
	if r := j.passSum(link, p, &withShare); r != nil {
		return r
	}
	*use = withShare
	return nil
}

// passSum puts the call's share of a permit's sum into use, and gives a reason if that is too much.
// A sum that cannot be computed denies the call.
func (j *judge) passSum(link *grant.Link, p *grant.Permit, use *Use) *Reason {
	r := &Reason{Code: CodeOverBudget, Link: link.ID, Name: p.Name, Line: p.Line, AnswerWithin: p.AnswerWithin}
	s, err := j.shareOf(p.Sum)
	if err != nil {
		r.Code = CodeBadAmount
		r.Message = fmt.Sprintf("the sum of permit %s cannot be charged: %v", p.Name, err)
		if !slices.ContainsFunc(j.Reasons, func(seen Reason) bool { return seen.Key() == r.Key() }) {
			j.deny(*r)
		}
		return nil
	}
	use.SumKey = value.Key(s.by)
	use.Sum = new(s.amount)
	before := link.Usage.Of(p.Name).Sums[use.SumKey]
	if before.Add(s.amount).Cmp(s.most) <= 0 {
		return nil
	}
	// The version keeps an approval of this sum from waiving a meter of the same name.
	r.Version = OfSum
	r.Message = fmt.Sprintf("permit %s allows a sum of %s, of which %s is used; this call adds %s", p.Name, s.most, before, s.amount)
	if p.Sum.By != nil {
		r.Message += " for " + value.Brief(s.by)
	}
	return r
}

// share is a permit's `sum` as computed for one call.
type share struct {
	amount, most value.Decimal
	by           any
}

func (j *judge) shareOf(sum *grant.Sum) (share, error) {
	amount, err := j.amount(sum.Of)
	if err != nil {
		return share{}, err
	}
	most, err := j.amount(sum.Max)
	if err != nil {
		return share{}, err
	}
	if sum.By == nil {
		return share{amount: amount, most: most}, nil
	}
	by, err := sum.By.EvalWithin(j.env.Vars, j.budget)
	if err != nil {
		return share{}, err
	}
	// 7 and "7" are one order to most systems, so they share a total.
	if d, ok := value.AsDecimal(by); ok {
		by = d.Number()
	}
	return share{amount: amount, most: most, by: by}, nil
}

func (j *judge) amount(e *expr.Expr) (value.Decimal, error) {
	v, err := e.EvalWithin(j.env.Vars, j.budget)
	if err != nil {
		return value.Decimal{}, err
	}
	return operation.Amount(v)
}
