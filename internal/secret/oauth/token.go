package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const invalidGrant = "the provider answered invalid_grant"

// endings are the answers to a refresh after which only a new login helps.
var endings = []string{
	"invalid_grant",
	"interaction_required", "login_required", "consent_required", // OpenID Connect's, which Entra ID gives to a refresh too
	"bad_refresh_token",                                       // GitHub
	"invalid_refresh_token", "token_expired", "token_revoked", // Slack
}

// Token gives an access token other than the rejected one, or [ErrLogin]. Callers who find
// it due at the same time share one refresh, and none gets its result before the store has it.
func (k *Keeper) Token(ctx context.Context, u Upstream, rejected string) (string, error) {
	l, err := k.fresh(ctx, u, rejected)
	return l.Access, err
}

// Account names the login in force, and reaches no provider. The name outlasts a refresh, but not a new login.
func (k *Keeper) Account(u Upstream) (string, error) {
	l, err := k.read(u.Name)
	if err != nil {
		return "", err
	}
	if !l.live(u) && !u.Unattended {
		return "", ErrLogin
	}
	return u.account(l), nil
}

func (u Upstream) account(l login) string {
	if u.Unattended {
		return u.terms()
	}
	return u.terms() + l.ID
}

// fresh gives the login with a token that is neither due nor the rejected one.
func (k *Keeper) fresh(ctx context.Context, u Upstream, rejected string) (login, error) {
	good := func(l login) bool {
		return l.live(u) && l.Access != rejected && (l.Due.IsZero() || k.now().Before(l.Due))
	}
	l, err := k.read(u.Name)
	if err != nil {
		return login{}, err
	}
	if good(l) && k.pending(u.Name) == nil {
		return l, nil
	}
	if !l.live(u) && !u.Unattended {
		return login{}, ErrLogin
	}
	err = k.hold(ctx, u.Name, func(held login) (err error) {
		l = held
		if good(held) {
			return nil
		}
		// The old refresh token is spent whether or not the caller stays for the new one.
		ctx := context.WithoutCancel(ctx)
		l, err = k.renew(ctx, u, held)
		if err != nil {
			return err
		}
		return k.keep(ctx, u.Name, &refreshed{from: held, to: l})
	})
	if err != nil {
		return login{}, err
	}
	return l, nil
}

// renew gets a new access token for a login that the caller holds.
func (k *Keeper) renew(ctx context.Context, u Upstream, held login) (login, error) {
	if u.Unattended {
		l, err := k.unattended(ctx, u)
		if err != nil {
			return login{}, fmt.Errorf("no token could be had for the client %s: %w", u.ClientID, err)
		}
		return l, nil
	}
	token, err := k.refresh(ctx, u, held, nil)
	if err != nil {
		return login{}, err
	}
	return held.with(token, k.now()), nil
}

// refresh spends the refresh token of a login that the caller holds. One that has ended for good is removed.
func (k *Keeper) refresh(ctx context.Context, u Upstream, l login, scopes []string) (*oauth2.Token, error) {
	if !l.live(u) {
		return nil, ErrLogin
	}
	ended := &refreshed{from: l}
	if l.Refresh != "" {
		token, err := k.ask(ctx, u, l, scopes, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {l.Refresh}})
		switch code := codeOf(err); {
		case err == nil:
			return token, nil
		case slices.Contains(endings, code):
			ended.reset = "the provider answered " + code
		case code != "invalid_client" || u.ClientID != "": // A new login registers a new client, but cannot mend a configured one.
			return nil, fmt.Errorf("the login could not be refreshed: %w", err)
		}
	}
	if err := k.keep(ctx, u.Name, ended); err != nil {
		return nil, err
	}
	return nil, ErrLogin
}

// denial is an authorization server's error. The rest of its text may quote a token that no one yet knows to scrub.
type denial struct {
	status int
	code   string
}

func (d denial) Error() string {
	return fmt.Sprintf("the authorization server answered %d %.100q%s", d.status, d.code, hintFor(d.code))
}

// hintFor names the setting behind an error code, if there is one.
func hintFor(code string) string {
	switch code {
	case "invalid_client", "incorrect_client_credentials", "bad_client_secret":
		return "; check auth's client_id and client_secret"
	case "invalid_scope":
		return "; check auth's scopes"
	case "invalid_target":
		return "; set auth's resource to the name that the provider has for this API, or to none"
	}
	return ""
}

func codeOf(err error) string {
	d, _ := errors.AsType[denial](err)
	return d.code
}

// ask makes one request of the token endpoint.
func (k *Keeper) ask(ctx context.Context, u Upstream, l login, scopes []string, form url.Values) (*oauth2.Token, error) {
	secret, err := u.Secret(ctx)
	if err != nil {
		return nil, err
	}
	if l.Resource != "" {
		form.Set("resource", l.Resource)
	}
	// The library's other requests cannot send a resource. This one lets its grant be replaced.
	request := clientcredentials.Config{
		ClientID:       l.ClientID,
		ClientSecret:   cmp.Or(secret, l.ClientSecret),
		TokenURL:       l.TokenURL,
		AuthStyle:      l.Style,
		Scopes:         scopes,
		EndpointParams: form,
	}
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, k.client(u)))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, denial{status: refusal.Response.StatusCode, code: refusal.ErrorCode}
	}
	return token, err
}

// Token is an access token. Due is when to replace it, and Until when it ends; both are zero if the provider does not say.
type Token struct {
	Access string    `json:"access"`
	Due    time.Time `json:"due,omitzero"`
	Until  time.Time `json:"until,omitzero"`
}

func tokenOf(token *oauth2.Token, now time.Time) Token {
	t := Token{Access: token.AccessToken}
	if token.Expiry.IsZero() {
		return t
	}
	life := time.Until(token.Expiry)
	t.Due = now.Add(life - min(margin, life/2))
	t.Until = now.Add(life)
	return t
}
