package model

import (
	"maps"

	"behest/internal/kernel/keyorder"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// addition is the fields that the operator adds to each request.
type addition struct {
	fields  object
	order   *keyorder.Order
	caching operation.Caching
}

// additionOf reads [Options.Body], which the loader has checked.
func additionOf(body string) addition {
	parsed, _ := value.Parse([]byte(body))
	fields, _ := parsed.(object)
	order, _ := keyorder.Read([]byte(body))
	return addition{fields: fields, order: order, caching: operation.CachingAsked(fields)}
}

// encode writes a request with the operator's fields laid over it.
func (a addition) encode(request object, order *keyorder.Order) []byte {
	merged, order := overlay(request, order, a.fields, a.order)
	return order.Encode(merged)
}

// overlay merges two objects field by field, and their orders with them. Where both have another kind of value, over's stands.
func overlay(under object, underOrder *keyorder.Order, over object, overOrder *keyorder.Order) (object, *keyorder.Order) {
	if len(over) == 0 {
		return under, underOrder
	}
	merged := maps.Clone(under)
	order := &keyorder.Order{}
	if underOrder != nil {
		order.Keys = append(order.Keys, underOrder.Keys...)
		order.Fields = maps.Clone(underOrder.Fields)
	}
	for _, key := range overOrder.Keys {
		inner := overOrder.Field(key)
		below, isObjectBelow := under[key].(object)
		above, isObjectAbove := over[key].(object)
		merged[key] = over[key]
		if isObjectBelow && isObjectAbove {
			merged[key], inner = overlay(below, underOrder.Field(key), above, inner)
		}
		order.Add(key, inner)
	}
	return merged, order
}

// thinkingBudget is how many tokens the operator sets aside for Anthropic's thinking, or 0.
func (a addition) thinkingBudget() int64 {
	thinking, _ := a.fields["thinking"].(object)
	return wholeNumber(thinking["budget_tokens"])
}
