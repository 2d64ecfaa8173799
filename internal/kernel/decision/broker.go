package decision

// UncheckedWarrant makes a warrant with no decision behind it. It is for a broker, to which a [Warrant] cannot
// travel: there, that a call came over the socket from the core is the proof. The linter allows it nowhere else.
func UncheckedWarrant(op string, args map[string]any) Warrant {
	return Warrant{op: "broker." + op, args: args}
}
