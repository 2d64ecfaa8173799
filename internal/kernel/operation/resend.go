package operation

// MaxSends is how often a call is sent before a person is asked.
const MaxSends = 3

// DoubtFor gives the on_doubt of an operation with these traits. By default a read is sent again, and of a write a person is asked.
func (t Traits) DoubtFor(effect Effect) Doubt {
	switch {
	case t.OnDoubt.Policy != "":
		return t.OnDoubt
	case effect == Read:
		return Doubt{Policy: DoubtSafe}
	}
	return Doubt{Policy: DoubtAsk}
}
