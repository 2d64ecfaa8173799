package api

import (
	"context"

	"behest/internal/door/api/wire"
)

// Credentials can be stored and removed, and never read.
type Credentials interface {
	Names() []string
	Set(ctx context.Context, by, name, secret string, rotation bool) error
	Remove(ctx context.Context, by, name string) error
}

func (p *Parts) credentialRoutes() {
	route(p, "GET /credentials", "list-credentials", "Name the credentials", p.listCredentials)
	route(p, "PUT /credentials/{name}", "set-credential", "Store a credential", p.setCredential)
	route(p, "DELETE /credentials/{name}", "remove-credential", "Delete a credential", p.removeCredential)
}

func (p *Parts) listCredentials(caller, *none) ([]wire.Named, error) {
	all := []wire.Named{}
	for _, name := range p.Credentials.Names() {
		all = append(all, wire.Named{Name: name})
	}
	return all, nil
}

func (p *Parts) setCredential(c caller, in *nameAndBody[wire.Secret]) (wire.Named, error) {
	err := p.Credentials.Set(c, c.Name, in.Name, in.Body.Secret, in.Body.Rotation)
	return wire.Named{Name: in.Name}, err
}

func (p *Parts) removeCredential(c caller, in *ByName) (wire.Named, error) {
	err := p.Credentials.Remove(c, c.Name, in.Name)
	return wire.Named{Name: in.Name}, err
}
