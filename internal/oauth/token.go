package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// margin is how long before its end a token is replaced, so that it outlasts the call that it is for.
const margin = 30 * time.Second

// Token gives an access token other than the rejected one, or [ErrLogin]. Callers who find
// it due at the same time share one refresh, and none gets its result before the store has it.
func (k *Keeper) Token(ctx context.Context, u Upstream, rejected string) (string, error) {
	a, err := k.lock(ctx, u.Name)
	if err != nil {
		return "", err
	}
	defer a.unlock()
	if a.Terms != u.terms() {
		return "", ErrLogin
	}
	if !a.unsaved && (a.Access == rejected || !a.Due.IsZero() && !k.Now().Before(a.Due)) {
		// The old refresh token is spent whether or not the caller stays for the new one.
		next, err := k.refresh(context.WithoutCancel(ctx), u, a.login)
		if err != nil {
			return "", fmt.Errorf("the login could not be refreshed: %w", err)
		}
		a.login, a.unsaved = next, true
	}
	if a.unsaved {
		err = k.save(ctx, "", u.Name, a.login)
		a.unsaved = err != nil
	}
	switch {
	case a.Access == "":
		return "", ErrLogin
	case err != nil:
		return "", fmt.Errorf("the refreshed login could not be stored: %w", err)
	}
	return a.Access, nil
}

// refresh gives no login, and no error, if this one has ended for good.
func (k *Keeper) refresh(ctx context.Context, u Upstream, l login) (login, error) {
	if l.Refresh == "" {
		return login{}, nil
	}
	secret, err := u.Secret(ctx)
	if err != nil {
		return l, err
	}
	// The library's own refresh cannot send a resource. This request lets its grant be replaced.
	request := clientcredentials.Config{ClientID: l.ClientID, ClientSecret: cmp.Or(secret, l.ClientSecret), TokenURL: l.TokenURL, AuthStyle: l.Style,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {l.Refresh}, "resource": {l.Resource}}}
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, k.client(u)))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// A new login registers a new client, but cannot mend a configured one.
		if refusal.ErrorCode == "invalid_grant" || refusal.ErrorCode == "invalid_client" && u.ClientID == "" {
			return login{}, nil
		}
		// The rest of its text may quote a token that no one yet knows to scrub.
		return l, fmt.Errorf("the authorization server answered %d %.100q", refusal.Response.StatusCode, refusal.ErrorCode)
	} else if err != nil {
		return l, err
	}
	return l.with(token, k.Now()), nil
}

func (l login) with(token *oauth2.Token, now time.Time) login {
	l.Access, l.Refresh, l.Due = token.AccessToken, cmp.Or(token.RefreshToken, l.Refresh), time.Time{}
	if life := time.Until(token.Expiry); !token.Expiry.IsZero() {
		l.Due = now.Add(life - min(margin, life/2))
	}
	return l
}
