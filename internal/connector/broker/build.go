package broker

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"behest/internal/connector"
	"behest/internal/connector/files"
	httpapi "behest/internal/connector/http"
	"behest/internal/connector/mcp"
	"behest/internal/connector/model"
	"behest/internal/connector/web"
	"behest/internal/kernel/credential"
)

// Settings are all that a broker is told. Exactly one of the first five is set.
type Settings struct {
	MCP   *mcp.Options     `json:",omitempty"`
	HTTP  *httpapi.Options `json:",omitempty"`
	Model *model.Options   `json:",omitempty"`
	Web   bool
	// Files holds the folders that the files connector never enters.
	Files []string

	// Enclosed means that the broker is in the sandbox that the operator wrote for its MCP server.
	Enclosed bool `json:",omitempty"`
	// OAuth means that the core has tokens for it, and Log that the core wants an MCP server's stderr.
	OAuth, Log bool
	// Secrets holds the credentials that the settings name. The core fills it in at each start.
	Secrets map[string]string
	// Literals are the secrets that are written in the settings themselves.
	Literals []string
}

// Describe checks the settings of any connector but an MCP server's, and gives its operations.
// Those come from the operator or from Behest itself, so no broker is needed.
func Describe(s Settings) (*connector.Listing, error) {
	described, err := newServer(s).build(0)
	if err != nil {
		return nil, err
	}
	return described.Tools(context.Background())
}

// build makes the connector of one session.
func (s *server) build(session uint64) (connector.Connector, error) {
	var bearer connector.Bearer
	if s.settings.OAuth {
		bearer = s.token
	}
	switch {
	case s.settings.MCP != nil:
		options := *s.settings.MCP
		options.Resolve = s.resolve
		options.Bearer = bearer
		options.Changed = func(change connector.Change) {
			s.peer.notify(kindChanged, callbackHead{Session: session, Change: change})
		}
		if s.settings.Log {
			options.Log = func(line string) { s.peer.notify(kindLog, callbackHead{Text: line}) }
		}
		return mcp.New(options), nil
	case s.settings.HTTP != nil:
		options := *s.settings.HTTP
		options.Resolve = s.resolve
		options.Bearer = bearer
		options.Scrub = s.scrubber.Scrub
		return httpapi.New(options)
	case s.settings.Model != nil:
		options := *s.settings.Model
		options.Resolve = s.resolve
		options.Secrets = model.Secrets{Scrub: s.scrubber.Scrub, Unfinished: s.scrubber.Unfinished}
		return model.New(options), nil
	case s.settings.Web:
		return web.New(web.Options{Own: s.own}), nil
	case s.settings.Files != nil:
		return files.New(s.settings.Files...), nil
	}
	return nil, errors.New("the settings name no kind of connector")
}

const dnsPort = 53

var defaultPorts = map[string]uint16{"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}

// ports gives the TCP ports to which a connector with a URL has to connect. It is nil for web, which may need any.
func (s Settings) ports() []uint16 {
	var setting string
	switch {
	case s.MCP != nil:
		setting = s.MCP.URL
	case s.HTTP != nil:
		setting = s.HTTP.URL
	case s.Model != nil:
		setting = s.Model.BaseURL()
	default:
		return nil
	}
	// A URL that cannot be used opens no port, and the connector says what is wrong with it.
	ports := []uint16{dnsPort}
	filled, err := credential.Fill(setting, s.Secrets)
	if err != nil {
		return ports
	}
	target, err := url.Parse(filled)
	if err != nil {
		return ports
	}
	if proxy, err := http.ProxyFromEnvironment(&http.Request{URL: target}); err == nil && proxy != nil {
		return append(ports, portOf(proxy))
	}
	return append(ports, portOf(target))
}

func portOf(u *url.URL) uint16 {
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	if err != nil {
		return defaultPorts[u.Scheme]
	}
	return uint16(port)
}
