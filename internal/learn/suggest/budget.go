package suggest

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// budget gives each meter the most that one run had charged to it at once, or nil if there is none to name.
func (d *draft) budget(written *yaml.Node, counted bool) *yaml.Node {
	peaks := map[string]value.Decimal{}
	for _, spent := range d.spending {
		var usage grant.Usage
		for _, s := range spent {
			for _, charge := range s.charges {
				if s.returns {
					usage.Meters[charge.Meter].Refund(s.intent, charge.Amount)
					continue
				}
				usage.Charge(charge.Meter, s.intent, s.at, charge.Amount)
				periodBegan := d.task.Grant.Budget[charge.Meter].Since(s.at)
				if total := usage.Meters[charge.Meter].Since(periodBegan); total.Cmp(peaks[charge.Meter]) >= 0 {
					peaks[charge.Meter] = total
				}
			}
		}
	}
	budget := mapping()
	for _, meter := range slices.Sorted(maps.Keys(peaks)) {
		peak := peaks[meter]
		was := get(written, meter)
		// What a model reserves differs from run to run, so it gets a quarter more, up to what the task had.
		if cents, _ := peak.Round(2); meter == operation.MeterTokens || cents.Cmp(peak) != 0 {
			quarter, _ := peak.Div(value.Int(4))
			roomy := roundUp(peak.Add(quarter), 2)
			if limit, named := d.task.Grant.Budget[meter]; !named || limit.Unlimited || roomy.Cmp(limit.Max) <= 0 {
				peak = roomy
			} else if limit.Max.Cmp(peak) > 0 {
				peak = limit.Max
			}
		}
		counts := meter == operation.MeterCalls || meter == operation.MeterIrreversible
		limit := d.task.Grant.Budget[meter]
		switch most := literal(peak.Number()); {
		case was == nil && counts:
			// The permits' counts bound these.
		case !counted:
			set(budget, meter, text("unlimited"))
		case counts && d.task.Compensates && (limit.Unlimited || limit.Max.Cmp(peak) >= 0):
			// A run that fails makes more calls than one that went well.
			set(budget, meter, was)
		case get(was, "per") != nil:
			set(budget, meter, mapping("max", most, "per", get(was, "per")))
		default:
			set(budget, meter, most)
		}
	}
	if requests := get(written, operation.MeterRequests); requests != nil {
		set(budget, operation.MeterRequests, requests)
	}
	if len(budget.Content) == 0 {
		return nil
	}
	return budget
}

// roundUp gives the least number of so many significant digits that is no lower than d.
func roundUp(d value.Decimal, significant int) value.Decimal {
	digits := []byte(d.String())
	first := slices.IndexFunc(digits, func(c byte) bool { return c >= '1' })
	// Digits becomes d cut short, and step one unit of the last digit that is kept.
	step := slices.Clone(digits)
	kept := 0
	for i := range digits {
		if digits[i] == '.' {
			continue
		}
		step[i] = '0'
		if first < 0 || i < first {
			continue
		}
		kept++
		if kept == significant {
			step[i] = '1'
		} else if kept > significant {
			digits[i] = '0'
		}
	}
	cut, _ := value.ParseDecimal(string(digits))
	if cut.Cmp(d) < 0 {
		written := strings.TrimLeft(string(step), "0")
		if written[0] == '.' {
			written = "0" + written
		}
		unit, _ := value.ParseDecimal(written)
		cut = cut.Add(unit)
	}
	return cut.Reduced()
}
