package main

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func (s *stage) command(args ...string) *exec.Cmd {
	c := exec.Command(s.behest, args...)
	c.Env = append(os.Environ(), "BEHEST_HOME="+s.home(), "BEHEST_URL=", "BEHEST_TOKEN=")
	return c
}

// show runs a command as a person would see it. How it went is in what it prints.
func (s *stage) show(args ...string) {
	fmt.Printf("\n$ behest %s\n", strings.Join(args, " "))
	c := s.command(args...)
	c.Stdout, c.Stderr = os.Stdout, os.Stderr
	_ = c.Run()
}

// ask reads a command's answer, whatever state of a run its exit code stands for.
func (s *stage) ask(into any, args ...string) error {
	c := s.command(append(args, "--json")...)
	var said strings.Builder
	c.Stderr = &said
	out, err := c.Output()
	var answer struct{ Run string }
	if json.Unmarshal(out, &answer) != nil || answer.Run == "" {
		return fmt.Errorf("behest %s: %w\n%s", args[0], err, &said)
	}
	return json.Unmarshal(out, into)
}

func (s *stage) furnish() error {
	config, err := os.ReadFile("behest.yaml")
	if err != nil {
		return fmt.Errorf("%w; run this in examples/trip", err)
	}
	api, err := os.ReadFile("calendar.yaml")
	mail, _ := url.Parse(s.mail)
	placed := strings.NewReplacer("127.0.0.1:8025", mail.Host, "http://127.0.0.1:9998", s.issuer, "http://127.0.0.1:7440", s.front).Replace(string(config))
	err = errors.Join(err, os.Mkdir(s.home(), 0o700), os.WriteFile(filepath.Join(s.home(), "calendar.yaml"), api, 0o600),
		os.WriteFile(filepath.Join(s.home(), "behest.yaml"), []byte("listen: 127.0.0.1:0\n"+placed), 0o600))
	if err != nil {
		return err
	}
	s.undo = append(s.undo, func() { _ = s.command("stop").Run() })
	for name, secret := range map[string]string{"mail": base64.StdEncoding.EncodeToString([]byte(mailLogin)), "oauth-client": "example-client-secret"} {
		c := s.command("credential", "set", name)
		c.Stdin = strings.NewReader(secret)
		if said, err := c.CombinedOutput(); err != nil {
			return fmt.Errorf("behest credential set: %w\n%s", err, said)
		}
	}
	return nil
}

// login runs `behest login`, and plays the person who opens its page.
func (s *stage) login() error {
	c := s.command("login", "calendar")
	said, err := c.StderrPipe()
	if err != nil {
		return err
	}
	if err := c.Start(); err != nil {
		return err
	}
	var all strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(said, &all)); lines.Scan(); {
		if page := strings.TrimSpace(lines.Text()); strings.HasPrefix(page, s.issuer) {
			if err = s.consent(page); err != nil {
				_ = c.Process.Kill()
			}
		}
	}
	if err = errors.Join(err, c.Wait()); err != nil {
		return fmt.Errorf("behest login: %w\n%s", err, &all)
	}
	return nil
}

func (s *stage) consent(page string) error {
	form, err := http.Get(page)
	if err != nil {
		return err
	}
	defer form.Body.Close()
	back, err := http.PostForm(s.issuer+"/login/username", url.Values{"id": {form.Request.URL.Query().Get("authRequestID")}, "username": {"test-user@127.0.0.1"}, "password": {"verysecure"}})
	if err != nil {
		return err
	}
	defer back.Body.Close()
	if back.Request.URL.Path != "/callback" {
		return fmt.Errorf("the login ended at %s", back.Request.URL)
	}
	return nil
}
