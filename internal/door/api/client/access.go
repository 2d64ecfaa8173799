package client

import (
	"behest/internal/door/api/wire"
)

// Credentials names the credentials.
func (c *Client) Credentials() ([]wire.Named, error) {
	return call[[]wire.Named](c, "GET /credentials", nil)
}

// SetCredential stores a credential.
func (c *Client) SetCredential(name string, s wire.Secret) (wire.Named, error) {
	return call[wire.Named](c, fill("PUT /credentials/%s", name), s)
}

// RemoveCredential deletes a credential.
func (c *Client) RemoveCredential(name string) (wire.Named, error) {
	return call[wire.Named](c, fill("DELETE /credentials/%s", name), nil)
}

// BeginLogin takes a redirect on loopback, and gives the page at which to log in.
func (c *Client) BeginLogin(connector, redirect string) (wire.BrowserAddress, error) {
	return call[wire.BrowserAddress](c, fill("POST /connectors/%s/login", connector), wire.BrowserAddress{URL: redirect})
}

// FinishLogin finishes a login with the address that the browser was sent to.
func (c *Client) FinishLogin(connector string, r wire.LoginRedirect) (wire.Login, error) {
	return call[wire.Login](c, fill("PUT /connectors/%s/login", connector), r)
}

// EndLogin removes a login, and revokes its tokens.
func (c *Client) EndLogin(connector string) (wire.Logout, error) {
	return call[wire.Logout](c, fill("DELETE /connectors/%s/login", connector), nil)
}

// People lists people.
func (c *Client) People() ([]wire.Person, error) {
	return call[[]wire.Person](c, "GET /people", nil)
}

// AddPerson adds a person, and gives their token.
func (c *Client) AddPerson(p wire.Person) (wire.PersonWithToken, error) {
	return call[wire.PersonWithToken](c, "POST /people", p)
}

// ChangePerson changes a person's role or token.
func (c *Client) ChangePerson(name string, change wire.PersonChange) (wire.PersonWithToken, error) {
	return call[wire.PersonWithToken](c, fill("PATCH /people/%s", name), change)
}

// DisablePerson ends a person's token and keys, and suspends their grants.
func (c *Client) DisablePerson(name string) (wire.Person, error) {
	return call[wire.Person](c, fill("POST /people/%s/disable", name), nil)
}

// EnablePerson lets a disabled person act again.
func (c *Client) EnablePerson(name string) (wire.Person, error) {
	return call[wire.Person](c, fill("POST /people/%s/enable", name), nil)
}

// AddKeyOrSchedule adds one of a kind: [wire.Key] or [wire.Schedule].
func (c *Client) AddKeyOrSchedule(kind string, r wire.KeyOrScheduleRequest) (wire.AddedKeyOrSchedule, error) {
	return call[wire.AddedKeyOrSchedule](c, fill("POST /%ss", kind), r)
}

// KeysOrSchedules lists those of a kind.
func (c *Client) KeysOrSchedules(kind string) ([]wire.KeyOrSchedule, error) {
	return call[[]wire.KeyOrSchedule](c, fill("GET /%ss", kind), nil)
}

// RemoveKeyOrSchedule ends one of a kind. Its runs go on.
func (c *Client) RemoveKeyOrSchedule(kind, name string) (wire.KeyOrSchedule, error) {
	return call[wire.KeyOrSchedule](c, fill("DELETE /%ss/%s", kind, name), nil)
}

// ConsoleLink makes a one-time link that logs the caller in to the console.
func (c *Client) ConsoleLink(d wire.LinkDestination) (wire.ConsoleLink, error) {
	return call[wire.ConsoleLink](c, "POST /console/links", d)
}

// EndConsoleSessions ends all of the caller's console sessions and links.
func (c *Client) EndConsoleSessions() (wire.Named, error) {
	return call[wire.Named](c, "DELETE /console/sessions", nil)
}
