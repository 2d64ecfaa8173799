package importer

import (
	"behest/internal/door/api/wire"
)

// AddConnector stores a credential, unless its secret is empty, and writes one connector into the operator's file.
// The connector is YAML at the left margin. Nothing is changed unless the file is in force, and loads with the addition.
func (h Home) AddConnector(connector string, credential Credential) error {
	if err := h.checkConfigInForce(); err != nil {
		return err
	}
	_, old, err := h.readConfig()
	if err != nil {
		return err
	}
	edited, err := insertConnectors(old, connector)
	if err != nil {
		return err
	}
	path, err := h.checkEdit(edited)
	if err != nil {
		return err
	}
	if credential.Secret != "" {
		if _, err := h.API.SetCredential(credential.Name, wire.Secret{Secret: credential.Secret}); err != nil {
			return err
		}
	}
	return replaceFile(path, edited)
}
