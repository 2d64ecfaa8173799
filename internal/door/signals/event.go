package signals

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
	oauth   = schemas + "oauth/event-type/"
)

var kinds = map[string]string{
	caep + "credential-change":                  credentialReset,
	caep + "session-revoked":                    credentialReset,
	risc + "account-credential-change-required": credentialReset,
	risc + "credential-compromise":              credentialReset,
	risc + "sessions-revoked":                   credentialReset,
	oauth + "token-revoked":                     credentialReset,
	oauth + "tokens-revoked":                    credentialReset,
	oauth + "client-credential-changed":         credentialReset,

	risc + "identifier-changed":  ownershipChange,
	risc + "identifier-recycled": ownershipChange,

	risc + "recovery-activated":           recovery,
	risc + "recovery-information-changed": recovery,

	caep + "token-claims-change": relationshipChange,
	risc + "account-disabled":    relationshipChange,
	risc + "account-purged":      relationshipChange,
	risc + "opt-out-effective":   relationshipChange,
	oauth + "client-disabled":    relationshipChange,
}

// aboutClient holds the types that are about the token's audience, and so about every account that it serves.
var aboutClient = []string{oauth + "client-credential-changed", oauth + "client-disabled"}

// verifications holds the framework's own type, and those of its drafts.
var verifications = []string{schemas + "ssf/event-type/verification", schemas + "sse/event-type/verification", risc + "verification"}
