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
	c.Stdout = os.Stdout
	c.Stderr = os.Stderr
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

// setUpHome makes a home whose behest.yaml has the addresses at which the servers really listen.
func (s *stage) setUpHome() error {
	config, err := os.ReadFile("behest.yaml")
	if err != nil {
		return fmt.Errorf("%w; run this in examples/trip", err)
	}
	api, err := os.ReadFile("calendar.yaml")
	if err != nil {
		return err
	}
	mail, _ := url.Parse(s.mail)
	addresses := strings.NewReplacer("127.0.0.1:8025", mail.Host, "http://127.0.0.1:9998", s.issuer, "http://127.0.0.1:7440", s.front)
	placed := "listen: 127.0.0.1:0\n" + addresses.Replace(string(config))
	if err := os.Mkdir(s.home(), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(s.home(), "calendar.yaml"), api, 0o600); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(s.home(), "behest.yaml"), []byte(placed), 0o600); err != nil {
		return err
	}
	s.undo = append(s.undo, func() { _ = s.command("stop").Run() })
	secrets := map[string]string{
		"mail":         base64.StdEncoding.EncodeToString([]byte(mailLogin)),
		"oauth-client": "example-client-secret",
	}
	for name, secret := range secrets {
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
	var refused error
	lines := bufio.NewScanner(io.TeeReader(said, &all))
	for lines.Scan() {
		page := strings.TrimSpace(lines.Text())
		if !strings.HasPrefix(page, s.issuer) {
			continue
		}
		refused = s.consent(page)
		if refused != nil {
			_ = c.Process.Kill()
		}
	}
	exit := c.Wait()
	if err := errors.Join(refused, exit); err != nil {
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
	back, err := http.PostForm(s.issuer+"/login/username", url.Values{
		"id":       {form.Request.URL.Query().Get("authRequestID")},
		"username": {"test-user@127.0.0.1"},
		"password": {"verysecure"},
	})
	if err != nil {
		return err
	}
	defer back.Body.Close()
	if back.Request.URL.Path != "/callback" {
		return fmt.Errorf("the login ended at %s", back.Request.URL)
	}
	return nil
}
