package secevent

import (
	"slices"
	"strings"
)

// The kinds of account event.
const (
	credentialReset    = "credential_reset"
	ownershipChange    = "ownership_change"
	recovery           = "recovery"
	relationshipChange = "relationship_change"
)

const (
	schemas = "https://schemas.openid.net/secevent/"
	caep    = schemas + "caep/event-type/"
	risc    = schemas + "risc/event-type/"
)

var kinds = map[string]string{
	caep + "credential-change":                  credentialReset,
	caep + "session-revoked":                    credentialReset,
	risc + "account-credential-change-required": credentialReset,
	risc + "credential-compromise":              credentialReset,
	risc + "sessions-revoked":                   credentialReset,

	risc + "identifier-changed":  ownershipChange,
	risc + "identifier-recycled": ownershipChange,

	risc + "recovery-activated":           recovery,
	risc + "recovery-information-changed": recovery,

	caep + "token-claims-change": relationshipChange,
	risc + "account-disabled":    relationshipChange,
	risc + "account-purged":      relationshipChange,
	risc + "opt-out-effective":   relationshipChange,
}

// verifications holds the framework's own type, and those of its drafts.
var verifications = []string{schemas + "ssf/event-type/verification", schemas + "sse/event-type/verification", risc + "verification"}

// concerns is false only for an event that names some account, and not this one.
// The framework puts the subject among the claims, and its drafts put it in the event.
func (s *Stream) concerns(claims, event map[string]any) bool {
	named := slices.Concat(identifiers(claims["sub_id"]), identifiers(event["subject"]))
	return len(s.Subjects) == 0 || len(named) == 0 || slices.ContainsFunc(named, func(id string) bool {
		return slices.ContainsFunc(s.Subjects, func(ours string) bool { return strings.EqualFold(id, ours) })
	})
}

// identifiers lists the accounts that a subject (RFC 9493) names. A complex one with no user, such as a tenant, names none.
func identifiers(v any) (named []string) {
	subject := object(v)
	if subject == nil {
		return nil
	}
	for _, member := range []string{"email", "sub", "id", "phone_number", "uri", "url"} {
		if id, ok := subject[member].(string); ok {
			named = append(named, id)
		}
	}
	aliases, _ := subject["identifiers"].([]any)
	for _, inner := range append([]any{subject["user"]}, aliases...) {
		named = append(named, identifiers(inner)...)
	}
	return named
}
