package main

import (
	"bufio"
	"bytes"
	"embed"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/smtp"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

//go:embed seed
var seed embed.FS

const (
	mailLogin    = "traveller:example-mail-password"
	calendarPath = "/traveller/calendar/"
	patience     = 90 * time.Second
)

// start runs a server until the stage ends.
func (s *stage) start(c *exec.Cmd) error {
	c.Stderr = s.log
	if err := c.Start(); err != nil {
		return fmt.Errorf("%w; `make trip` installs it", err)
	}
	s.undo = append(s.undo, func() {
		_ = c.Process.Kill()
		_ = c.Wait()
	})
	return nil
}

func freeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func (s *stage) await(address string) error {
	deadline := time.Now().Add(patience)
	for {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			return conn.Close()
		}
		if time.Now().After(deadline) || s.ctx.Err() != nil {
			return fmt.Errorf("nothing listens at %s: %w", address, err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (s *stage) startOAuth() error {
	c := exec.Command(filepath.Join(s.tools, "oauth/oauth"), "-scopes", "calendar.read,calendar.write")
	// It serves for as long as this pipe is open.
	if _, err := c.StdinPipe(); err != nil {
		return err
	}
	said, err := c.StdoutPipe()
	if err != nil {
		return err
	}
	if err := s.start(c); err != nil {
		return err
	}
	line, err := bufio.NewReader(said).ReadString('\n')
	s.issuer = strings.TrimSpace(line)
	return err
}

func (s *stage) startMail() error {
	web, post := freeAddress(), freeAddress()
	c := exec.Command(filepath.Join(s.tools, "mailpit/bin/mailpit"),
		"--listen", web, "--smtp", post, "--database", filepath.Join(s.dir, "mail.db"),
		"--quiet", "--disable-version-check", "--smtp-disable-rdns")
	c.Env = []string{"MP_UI_AUTH=" + mailLogin}
	s.mail = "http://" + mailLogin + "@" + web
	if err := s.start(c); err != nil {
		return err
	}
	for _, address := range []string{web, post} {
		if err := s.await(address); err != nil {
			return err
		}
	}
	for name, from := range map[string]string{"invitation": "office@summit.example", "private": "helpdesk@company.example"} {
		text, _ := seed.ReadFile("seed/" + name + ".eml")
		if err := smtp.SendMail(post, nil, from, []string{"traveller@company.example"}, text); err != nil {
			return err
		}
	}
	return nil
}

// startCalendar leaves it to the gateway in front to say who is calling.
func (s *stage) startCalendar() error {
	address := freeAddress()
	s.caldav = "http://" + address
	c := exec.Command(filepath.Join(s.tools, "radicale/bin/radicale"),
		"--config", "", "--server-hosts", address, "--auth-type", "http_x_remote_user",
		"--storage-filesystem-folder", filepath.Join(s.dir, "calendars"), "--logging-level", "error")
	if err := s.start(c); err != nil {
		return err
	}
	if err := s.await(address); err != nil {
		return err
	}
	if err := s.dav("MKCALENDAR", calendarPath, nil); err != nil {
		return err
	}
	meeting, _ := seed.ReadFile("seed/meeting.ics")
	return s.dav(http.MethodPut, calendarPath+"meeting.ics", meeting)
}

func (s *stage) dav(method, path string, body []byte) error {
	request, _ := http.NewRequestWithContext(s.ctx, method, s.caldav+path, bytes.NewReader(body))
	request.Header.Set(remoteUser, "traveller")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusCreated {
		said, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %s %s", method, path, response.Status, said)
	}
	return nil
}
