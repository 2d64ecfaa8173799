package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"behest/internal/kernel/value"
	"behest/internal/load/config"
)

const (
	secretPrefix = "whsec_"
	// maxSaid bounds what is read of a receiver's answer.
	maxSaid = 1 << 10
)

// client follows no redirect, which would carry a message to where the operator did not send it.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// refusal is an answer that counts as a failure. What it said may quote the message, so only a test shows that.
type refusal struct {
	how, said  string
	retryAfter time.Duration
}

func (r *refusal) Error() string { return r.how }

// Secret is the home's own signing secret, as Standard Webhooks writes one.
func (n *Notifier) Secret() string {
	return secretPrefix + base64.StdEncoding.EncodeToString(n.parts.Key[:])
}

// sign gives the webhook-signature header of Standard Webhooks.
func sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (n *Notifier) signingKey(ctx context.Context, r *config.Receiver) ([]byte, error) {
	secret, err := n.parts.Resolve(ctx, cmp.Or(r.Secret, n.Secret()))
	if err != nil {
		return nil, err
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(secret), secretPrefix))
	if err != nil || len(key) == 0 {
		return nil, fmt.Errorf("%s must be %s and then base64; `openssl rand -base64 32` makes that part", r.Secret, secretPrefix)
	}
	return key, nil
}

func (n *Notifier) send(ctx context.Context, r *config.Receiver, e *Event) error {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	var err error
	if r.Kind == config.Command {
		err = n.execute(ctx, r, e)
	} else {
		err = n.post(ctx, r, e)
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("it did not finish within %s", value.FormatDuration(r.Timeout))
	}
	return err
}

func (n *Notifier) request(ctx context.Context, r *config.Receiver, e *Event) (*http.Request, error) {
	body := []byte(value.Text(e))
	if r.Kind == config.Slack {
		body = []byte(value.Text(map[string]any{"text": e.Text, "unfurl_links": false, "unfurl_media": false}))
	}
	address, err := n.parts.Resolve(ctx, r.URL)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSpace(address), bytes.NewReader(body))
	if err != nil || request.URL.Host == "" {
		return nil, errors.New("its address is not an http or https URL")
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"Behest"}}
	for name, setting := range r.Headers {
		resolved, err := n.parts.Resolve(ctx, setting)
		if err != nil {
			return nil, err
		}
		request.Header.Set(name, resolved)
	}
	if r.Kind == config.Slack {
		return request, nil
	}
	key, err := n.signingKey(ctx, r)
	if err != nil {
		return nil, err
	}
	// The receiver compares this with its own clock.
	now := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Webhook-Id", e.ID)
	request.Header.Set("Webhook-Timestamp", now)
	request.Header.Set("Webhook-Signature", sign(key, e.ID, now, body))
	return request, nil
}

func (n *Notifier) post(ctx context.Context, r *config.Receiver, e *Event) error {
	request, err := n.request(ctx, r, e)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // without the URL, which is often the secret
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	said, _ := io.ReadAll(io.LimitReader(response.Body, maxSaid))
	if response.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31)
	refused := &refusal{
		how:        fmt.Sprintf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode)),
		said:       string(said),
		retryAfter: time.Duration(seconds) * time.Second,
	}
	if response.StatusCode/100 == 3 {
		refused.how += ", and no redirect is followed; write the final URL"
	}
	return refused
}
