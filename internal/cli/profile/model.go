package profile

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"behest/internal/kernel/value"
	"behest/internal/load/config"
	"behest/internal/load/permit"
	"behest/internal/problem"
)

// Model is what an agent needs of a model's connector, and how to add one.
type Model struct {
	API string `yaml:"api"`
	// Connector, Name and Choices are for a connector that is added. Its credential has the connector's name.
	Connector string   `yaml:"connector"`
	Name      string   `yaml:"name"`
	Choices   []string `yaml:"choices"`
	// KeyVariable and URLVariable are those that the agent reads outside the sandbox. It adds URLSuffix to the latter.
	KeyVariable string `yaml:"key_variable"`
	URLVariable string `yaml:"url_variable"`
	URLSuffix   string `yaml:"url_suffix"`
	// Fixed tells the agent which model it has, where it has no choice.
	Fixed struct {
		Env  map[string]string `yaml:"env"`
		Args []string          `yaml:"args"`
	} `yaml:"fixed"`
}

func (m *Model) check() error {
	if m.API != "anthropic" && m.API != "openai" {
		return errors.New("model.api must be anthropic or openai")
	}
	if !profileName.MatchString(m.Connector) || m.Name == "" {
		return errors.New("model needs a `connector`, of a-z, 0-9 and -, and a `name`")
	}
	return nil
}

// Connectors are the ones that serve an agent.
type Connectors struct {
	Names []string
	// OfAPI has all that speak the agent's API, at any address. A project's own task may name any of them.
	OfAPI []string
	// Units are the meters that they charge.
	Units []string
	// Fixed is the first one's model, if none lets the agent choose.
	Fixed string
	// Missing is the one in Names, if that has yet to be added.
	Missing *NewConnector
}

// NewConnector is one for the operator's file, with a credential of the same name.
type NewConnector struct {
	Name, YAML string
	// Address is where the key will be sent.
	Address string
}

// Connectors finds those for the gateway that the person's variable names. With no such variable, it finds those at the
// address of the profile's own connector, which is the vendor's unless it was added for a gateway.
func (m *Model) Connectors(home *config.Config, getenv func(string) string) (Connectors, error) {
	gateway, err := m.gateway(getenv)
	if err != nil {
		return Connectors{}, err
	}
	wanted := &config.Model{API: m.API, URL: gateway}
	if own := home.Connectors[m.Connector]; gateway == "" && own != nil && own.Model != nil && own.Model.API == m.API {
		wanted = own.Model
	}
	var found Connectors
	canChoose := false
	for _, name := range slices.Sorted(maps.Keys(home.Connectors)) {
		model := home.Connectors[name].Model
		if model == nil || model.API != m.API {
			continue
		}
		found.OfAPI = append(found.OfAPI, name)
		if model.Address() != wanted.Address() {
			continue
		}
		found.Names = append(found.Names, name)
		if unit := model.Price.Unit; unit != "" && !slices.Contains(found.Units, unit) {
			found.Units = append(found.Units, unit)
		}
		canChoose = canChoose || model.Choices != nil
	}
	if found.Names == nil {
		missing := m.newConnector(home, wanted)
		found = Connectors{Names: []string{missing.Name}, OfAPI: append(found.OfAPI, missing.Name), Missing: missing}
		if m.Choices == nil {
			found.Fixed = m.Name
		}
		return found, nil
	}
	if !canChoose {
		found.Fixed = home.Connectors[found.Names[0]].Model.Name
	}
	return found, nil
}

func (m *Model) gateway(getenv func(string) string) (string, error) {
	text := strings.TrimRight(strings.TrimSpace(getenv(m.URLVariable)), "/")
	if text == "" {
		return "", nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		// The text is not repeated, since it may hold a password.
		return "", problem.Usage.Errorf("%s must be an http or https address with no user, password or query", m.URLVariable)
	}
	return strings.TrimSuffix(text, m.URLSuffix) + m.URLSuffix, nil
}

// newConnector takes a name that no credential in use has, so that another upstream's key is neither replaced nor sent here.
func (m *Model) newConnector(home *config.Config, wanted *config.Model) *NewConnector {
	taken := slices.Collect(maps.Keys(home.Connectors))
	name := permit.FreshName(m.Connector, taken)
	for usesCredential(string(home.File.Text), name) {
		taken = append(taken, name)
		name = permit.FreshName(m.Connector, taken)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s:\n  model:\n    api: %s\n", name, m.API)
	choices := m.Choices
	if wanted.Address() != (&config.Model{API: m.API}).Address() {
		fmt.Fprintf(&text, "    url: %q\n", wanted.URL)
		if choices != nil {
			// A gateway has its own names for models.
			choices = []string{"*"}
		}
	}
	fmt.Fprintf(&text, "    key: credential://%s\n    name: %q\n", name, m.Name)
	if choices != nil {
		fmt.Fprintf(&text, "    choices: %s\n", value.Text(choices))
	}
	return &NewConnector{Name: name, YAML: text.String(), Address: wanted.Address()}
}

func usesCredential(settings, name string) bool {
	return regexp.MustCompile(`credential://` + name + `([^\w-]|$)`).MatchString(settings)
}
