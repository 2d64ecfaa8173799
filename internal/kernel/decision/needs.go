package decision

import (
	"cmp"
	"strings"
)

// Needs says whose approval lifts the reason, in a run that issuer issued.
func (r Reason) Needs(issuer string) string {
	who := "the approval of " + cmp.Or(strings.Join(r.Approvers, " or "), "a person whose role allows the call")
	if r.NotIssuer {
		who += ", other than " + issuer
	}
	return who
}
