package people

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"behest/internal/problem"
)

const (
	personPrefix = "behest_person_"
	runPrefix    = "behest_"
)

// Bearer gives the token in an Authorization header, if it is of that scheme.
func Bearer(header string) string {
	scheme, token, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return token
}

// NewToken makes a token for a person.
func NewToken() string { return personPrefix + strings.ToLower(rand.Text()) }

// Hash is what is kept of a token.
func Hash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// Authenticate finds whose token this is.
func (r *Registry) Authenticate(token string) (Person, error) {
	if _, isRun := r.RunOf(token); isRun {
		return Person{}, problem.Forbidden.Errorf("that is a run's token, which opens only the run's MCP endpoint")
	}
	tags, err := r.ledger.Tags()
	if err != nil {
		return Person{}, err
	}
	hash := Hash(token)
	found, err := readAccounts(r.store, tags, `token = $1`, hash)
	if err != nil {
		return Person{}, err
	}
	if len(found) == 0 || found[0].TokenHash != hash {
		return Person{}, problem.Unauthenticated.Errorf("the token is missing or unknown; an owner gives one with `behest person add`")
	}
	account := found[0]
	if account.Problem != "" {
		return Person{}, problem.Unauthenticated.Errorf("%s", account.Problem)
	}
	if account.Disabled {
		return Person{}, problem.Unauthenticated.Errorf("%s is disabled; an owner can undo that with `behest person enable`", account.Name)
	}
	return account.Person, nil
}

// RunToken is the token with which an agent acts in a run.
func (r *Registry) RunToken(run string) string {
	return runPrefix + run + "_" + hex.EncodeToString(r.runTokens.Sum([]byte(run))[:20])
}

// RunOf gives the run that a token belongs to.
func (r *Registry) RunOf(token string) (run string, ok bool) {
	end := strings.LastIndexByte(token, '_')
	if end < 0 {
		return "", false
	}
	run = strings.TrimPrefix(token[:end], runPrefix)
	if !hmac.Equal([]byte(token), []byte(r.RunToken(run))) {
		return "", false
	}
	return run, true
}
