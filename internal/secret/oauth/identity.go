package oauth

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"golang.org/x/oauth2"
)

// Identity is whose login it is, by the ID token that came with it. It is zero if none did.
type Identity struct {
	Issuer  string `json:"iss"`
	Subject string `json:"sub"`
	Email   string `json:"email,omitempty"`
}

// identityIn checks no signature, since the token came straight from the token endpoint (OpenID Connect Core, section 3.1.3.7).
func identityIn(token *oauth2.Token) Identity {
	raw, _ := token.Extra("id_token").(string)
	parts := strings.Split(raw, ".")
	if len(parts) != 3 {
		return Identity{}
	}
	claims, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil {
		return Identity{}
	}
	var identity Identity
	if err := json.Unmarshal(claims, &identity); err != nil {
		return Identity{}
	}
	return identity
}

// Held describes the login in force.
type Held struct {
	Identity Identity
	// Tokens are secret.
	Tokens []string
	// Ends is set only if the login's token expires and cannot be refreshed.
	Ends time.Time
}

// Held reaches no provider. With no login, its result is zero.
func (k *Keeper) Held(u Upstream) (Held, error) {
	l, err := k.read(u.Name)
	if err != nil || !l.live(u) {
		return Held{}, err
	}
	held := Held{Identity: l.Identity, Tokens: []string{l.Access}}
	if l.Refresh != "" {
		held.Tokens = append(held.Tokens, l.Refresh)
	} else if !u.Unattended {
		held.Ends = l.Due
	}
	return held, nil
}
