package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"
)

// The ways to get a narrower token.
const (
	ByExchange          = "exchange"
	ByRefresh           = "refresh"
	ByClientCredentials = "client_credentials"
)

const (
	offline         = "offline_access"
	accessTokenType = "urn:ietf:params:oauth:token-type:access_token"
	// MinToken is the length below which a token could not be told from ordinary text.
	MinToken = 8
)

// incidental scopes are added by many providers to every token, and give nothing at an upstream.
var incidental = []string{"openid", "profile", "email", offline,
	"https://www.googleapis.com/auth/userinfo.profile", "https://www.googleapis.com/auth/userinfo.email"}

// bearerTypes are the token types that go in an Authorization header as they are. The last two are Slack's.
var bearerTypes = []string{"bearer", "bot", "user"}

// Narrowing asks for a token beside the login's own.
type Narrowing struct {
	By string
	// Scopes are the login's own if there are none.
	Scopes []string
	// Audience is that of RFC 8693.
	Audience string
}

// Issued is a narrower token, with the [Keeper.Account] that it came from and the means to end it.
type Issued struct {
	Token
	Account string
	Revoker Revoker
}

// Narrow gets a new access token that is not the login's own and has no scope that was not asked for.
// It keeps no refresh token but the login's.
func (k *Keeper) Narrow(ctx context.Context, u Upstream, n Narrowing) (*Issued, error) {
	get := k.exchange
	switch n.By {
	case ByRefresh:
		get = k.refreshNarrowly
	case ByClientCredentials:
		get = k.askAgain
	}
	l, token, err := get(ctx, u, n)
	if err != nil {
		return nil, err
	}
	if token.AccessToken == l.Access || token.AccessToken == l.Refresh {
		return nil, errors.New("the provider answered with the token that all runs share")
	}
	issued := &Issued{Token: tokenOf(token, k.now()), Account: u.account(l)}
	issued.Revoker, err = u.revoker(ctx, l)
	if err != nil {
		return nil, err
	}
	if err := n.check(token); err != nil {
		// Nobody else has it, so it is harmless even if this fails.
		_ = k.Revoke(ctx, issued.Revoker, issued.Access)
		return nil, err
	}
	return issued, nil
}

func (n Narrowing) check(token *oauth2.Token) error {
	if len(token.AccessToken) < MinToken {
		return errors.New("the provider's token is too short to be kept out of results")
	}
	if !slices.Contains(bearerTypes, strings.ToLower(token.Type())) {
		return fmt.Errorf("the provider gave a token of type %.40q, and Behest uses only bearer tokens", token.TokenType)
	}
	if len(n.Scopes) == 0 {
		return nil
	}
	granted, err := scopesOf(token)
	if err != nil {
		return err
	}
	asked := splitScopes(strings.Join(n.Scopes, " "))
	for _, scope := range granted {
		if !slices.Contains(asked, scope) && !slices.Contains(incidental, scope) {
			return fmt.Errorf("the provider gave the scope %.100q, which was not asked for; if it always does, add it to per_grant.scopes", scope)
		}
	}
	return nil
}

// scopesOf gives the scopes that a provider says a token has, as a text or as a list.
func scopesOf(token *oauth2.Token) ([]string, error) {
	said := token.Extra("scope")
	if said == nil {
		return nil, nil
	}
	items, isList := said.([]any)
	if !isList {
		items = []any{said}
	}
	var scopes []string
	for _, item := range items {
		text, isText := item.(string)
		if !isText {
			return nil, errors.New("the scope in the provider's answer is not text, so the token may have more than was asked for")
		}
		scopes = append(scopes, splitScopes(text)...)
	}
	return scopes, nil
}

// splitScopes also splits at commas, as GitHub and Slack write them.
func splitScopes(text string) []string {
	return strings.Fields(strings.ReplaceAll(text, ",", " "))
}

// exchange follows RFC 8693, under which a subject token that has ended is an invalid_request like any other.
// So a refusal that may mean this earns one more try, with a renewed token.
func (k *Keeper) exchange(ctx context.Context, u Upstream, n Narrowing) (login, *oauth2.Token, error) {
	rejected := ""
	for {
		l, err := k.fresh(ctx, u, rejected)
		if err != nil {
			return l, nil, err
		}
		token, err := k.ask(ctx, u, l, n.Scopes, exchangeForm(l.Access, n.Audience))
		code := codeOf(err)
		renewable := l.Refresh != "" || u.Unattended
		if code == "invalid_grant" && !renewable {
			return l, nil, k.refused(ctx, u, l)
		}
		mayHaveEnded := code == "invalid_grant" || code == "invalid_request" || code == "invalid_token"
		if rejected != "" || !renewable || !mayHaveEnded {
			return l, token, err
		}
		rejected = l.Access
	}
}

func exchangeForm(subjectToken, audience string) url.Values {
	form := url.Values{
		"grant_type":           {"urn:ietf:params:oauth:grant-type:token-exchange"},
		"subject_token":        {subjectToken},
		"subject_token_type":   {accessTokenType},
		"requested_token_type": {accessTokenType},
	}
	if audience != "" {
		form.Set("audience", audience)
	}
	return form
}

// refused ends a login that has only an access token, which the provider no longer takes.
func (k *Keeper) refused(ctx context.Context, u Upstream, l login) error {
	err := k.hold(ctx, u.Name, func(held login) error {
		if held.Access != l.Access {
			return nil
		}
		return k.keep(ctx, u.Name, &refreshed{from: held, reset: invalidGrant})
	})
	if err != nil {
		return err
	}
	return ErrLogin
}

// refreshNarrowly follows RFC 6749, section 6, under which a new refresh token keeps the login's whole scope.
func (k *Keeper) refreshNarrowly(ctx context.Context, u Upstream, n Narrowing) (login, *oauth2.Token, error) {
	var l login
	var token *oauth2.Token
	err := k.hold(ctx, u.Name, func(held login) (err error) {
		l = held
		if l.live(u) && l.Refresh == "" {
			return errors.New("the login has no refresh token; let the client have them at the provider, and log in again")
		}
		token, err = k.refresh(context.WithoutCancel(ctx), u, l, n.Scopes)
		if err != nil {
			return err
		}
		if token.RefreshToken == "" || token.RefreshToken == l.Refresh {
			return nil
		}
		l.Refresh = token.RefreshToken
		return k.keep(ctx, u.Name, &refreshed{from: held, to: l})
	})
	return l, token, err
}

// askAgain uses the client's own credentials once more, for other scopes.
func (k *Keeper) askAgain(ctx context.Context, u Upstream, n Narrowing) (login, *oauth2.Token, error) {
	l, err := k.fresh(ctx, u, "")
	if err != nil {
		return l, nil, err
	}
	if len(n.Scopes) == 0 {
		n.Scopes = u.Scopes
	}
	token, err := k.ask(ctx, u, l, n.Scopes, u.withParams(url.Values{}))
	return l, token, err
}
