package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/load"
	"behest/internal/server/home"
)

// errUnreachable marks a server that did not answer, or stopped in the middle.
var errUnreachable = errors.New("the server does not answer")

// client is a server's address, with a person's token.
type client struct{ url, token string }

// connect finds the server, starting it if need be.
func (a *app) connect() (err error) {
	a.url, a.token = strings.TrimSuffix(os.Getenv("BEHEST_URL"), "/"), strings.TrimSpace(os.Getenv("BEHEST_TOKEN"))
	if a.url == "" {
		if a.url, err = a.ensureServer(); err != nil {
			return err
		}
	}
	// The home's token goes only to the home's own server.
	if a.token == "" && a.url == a.home.Address().URL && a.home.Taken() {
		text, err := os.ReadFile(a.home.Path(home.Token))
		if a.token = strings.TrimSpace(string(text)); err != nil {
			return fmt.Errorf("%w; set BEHEST_TOKEN, or end the server and run `behest serve --new-token NAME`", err)
		}
	}
	if a.token == "" {
		return usage("BEHEST_URL needs a person's token in BEHEST_TOKEN")
	}
	return nil
}

// send makes a request such as "POST /runs", and gives the body of a success.
func (a *app) send(request string, in any) (io.ReadCloser, error) {
	if a.token == "" {
		if err := a.connect(); err != nil {
			return nil, err
		}
	}
	var body []byte
	if in != nil {
		body = []byte(value.Text(in))
	}
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequest(method, a.url+"/v1"+path, bytes.NewReader(body))
	if err != nil {
		return nil, usage("BEHEST_URL must be like http://127.0.0.1:7420: %w", err)
	}
	r.Header = http.Header{"Authorization": {"Bearer " + a.token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return nil, fmt.Errorf("%w at %s: %w", errUnreachable, a.url, errors.Unwrap(err))
	}
	if warning := response.Header.Get(wire.WarningHeader); warning != "" {
		fmt.Fprintln(a.errs, "warning:", warning)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	failure := &wire.Error{}
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	_ = value.Decode(text, failure)
	failure.Status, failure.Message = response.StatusCode, cmp.Or(failure.Message, a.url+" answered "+response.Status)
	return nil, failure
}

// ask is send for an answer in JSON.
func ask[Out any](a *app, request string, in any) (out Out, err error) {
	body, err := a.send(request, in)
	if err != nil {
		return out, err
	}
	defer body.Close()
	text, err := io.ReadAll(body)
	if err != nil {
		return out, fmt.Errorf("%w: %w", errUnreachable, err)
	}
	return out, value.Decode(text, &out)
}

// do is ask for a command that only presents the answer.
func do[Out any](a *app, request string, in any, words func(Out)) error {
	out, err := ask[Out](a, request, in)
	if err == nil {
		a.present(out, func() { words(out) })
	}
	return err
}

// at fills each %s of a request with a name, as one segment or one value of a query.
func at(request string, names ...string) string {
	for _, name := range names {
		request = strings.Replace(request, "%s", strings.NewReplacer("+", "%20", ".", "%2E").Replace(url.QueryEscape(name)), 1)
	}
	return request
}

// readFile reads a file for the server, with those that it refers to. Its folder is resolved, since `files` follows no link.
func readFile(path string) (wire.File, error) {
	text, err := load.Read(path)
	if err != nil {
		return wire.File{}, usage("%w; give the path of a YAML or JSON file", err)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	file := load.File{Path: filepath.Join(dir, filepath.Base(path)), Text: text}
	if _, tooMany := file.Gather(); tooMany != nil {
		err = usage("%w", tooMany)
	}
	return wire.File{File: file.Path, Base64: text, Others: file.Others}, err
}
