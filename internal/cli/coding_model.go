package cli

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"behest/internal/cli/importer"
	"behest/internal/cli/profile"
	"behest/internal/door/api/wire"
	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/server/home"
)

// findModels finds in the operator's file the connectors that fit an agent. It starts no server, and changes nothing.
func (a *app) findModels(wanted *profile.Model, userHome string) (profile.Connectors, error) {
	if wanted == nil {
		return profile.Connectors{}, nil
	}
	file := source.File{Path: a.home.Path(home.Config)}
	var err error
	file.Text, err = source.Read(file.Path)
	if errors.Is(err, fs.ErrNotExist) {
		file.Text = []byte("{}")
	} else if err != nil {
		return profile.Connectors{}, err
	}
	if _, err := file.Gather(); err != nil {
		return profile.Connectors{}, err
	}
	settings, err := config.Load(file, userHome)
	if err != nil {
		return profile.Connectors{}, err
	}
	return wanted.Connectors(settings, os.Getenv)
}

// addMissingModel adds the agent's connector and its key, if no connector fits.
func (s *codingStart) addMissingModel() error {
	missing := s.models.Missing
	if missing == nil {
		return nil
	}
	made := &initialised{Config: s.home.Path(home.Config)}
	if err := s.createHome(made); err != nil {
		return err
	}
	stored, err := s.api.Credentials()
	if err != nil {
		return err
	}
	key := importer.Credential{Name: missing.Name}
	if !slices.ContainsFunc(stored, func(c wire.Named) bool { return c.Name == missing.Name }) {
		key.Secret, err = s.obtainKey(missing)
		if err != nil {
			return err
		}
	}
	target := importer.Home{API: s.api, ConfigPath: made.Config}
	if err := target.AddConnector(missing.YAML, key); err != nil {
		return err
	}
	linef(s.errs, "Added the connector %s to %s, for %s.", missing.Name, made.Config, missing.Address)
	linef(s.errs, "Its key is the credential %s, which `behest credential set %[1]s` replaces.", missing.Name)
	return nil
}

func (s *codingStart) obtainKey(connector *profile.NewConnector) (string, error) {
	variable := s.profile.Model.KeyVariable
	inVariable := strings.TrimSpace(os.Getenv(variable))
	if !s.canAsk() {
		if inVariable != "" {
			return inVariable, nil
		}
		return "", usage("%s needs an API key for %s. %s, or run `behest credential set %s`, and then start it again",
			s.profile.Title, connector.Address, join(" ", "Start it at a terminal", prefixed("or with the key in ", variable)), connector.Name)
	}
	linef(s.errs, "%s needs an API key for %s.", s.profile.Title, connector.Address)
	linef(s.errs, "Behest keeps it and adds it to each request, so the agent never sees it.")
	if inVariable != "" && s.confirm("Use the key in "+variable+"?") {
		return inVariable, nil
	}
	typed, err := s.readUnshown("API key")
	if err != nil {
		return "", err
	}
	key := strings.TrimSpace(string(typed))
	if key == "" {
		return "", usage("no key was given, and nothing was started")
	}
	return key, nil
}
