package importer

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"behest/internal/audit/report"
	"behest/internal/door/api/client"
	"behest/internal/door/api/wire"
	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
	"behest/internal/server/home"
)

// Home is where connectors are imported to: a server, and its operator's file on this machine.
type Home struct {
	API        *client.Client
	ConfigPath string
}

// Add stores a source's credentials, and writes its connectors into the operator's file.
// It changes nothing unless the server has taken that file, and the file loads with the additions.
func (h Home) Add(from *Source) (*Plan, error) {
	if err := h.checkConfigInForce(); err != nil {
		return nil, err
	}
	stored, err := h.credentialNames()
	if err != nil {
		return nil, err
	}
	server, err := h.API.Server()
	if err != nil {
		return nil, err
	}
	current, old, err := h.readConfig()
	if err != nil {
		return nil, err
	}
	broken, err := h.broken(current, old)
	if err != nil {
		return nil, err
	}
	plan := from.Plan(current, stored, server.URL, broken...)
	edited, err := plan.Insert(old)
	if err != nil {
		return nil, err
	}
	if edited == old {
		return plan, nil
	}
	path, err := h.checkEdit(edited)
	if err != nil {
		return nil, err
	}
	if err := h.storeCredentials(plan); err != nil {
		return nil, err
	}
	return plan, replaceFile(path, edited)
}

// broken names the connectors that an import added, which have never started and still do not.
func (h Home) broken(current *config.Config, text string) ([]string, error) {
	var never []*Connector
	for _, name := range current.ConnectorNames() {
		if _, _, _, found := entryOf(text, name); found {
			never = append(never, &Connector{Name: name, State: Kept})
		}
	}
	operations, err := h.operationsOf(never)
	if err != nil {
		return nil, err
	}
	var names []string
	for i, c := range never {
		if c.startProblem(operations[i]) != "" {
			names = append(names, c.Name)
		}
	}
	return names, nil
}

// ListTools starts a plan's servers and writes their hints into the operator's file. Then it counts the effects in force.
func (h Home) ListTools(plan *Plan) error {
	if err := h.writeHints(plan); err != nil {
		return err
	}
	operations, err := h.operationsOf(plan.Connectors)
	if err != nil {
		return err
	}
	for i, c := range plan.Connectors {
		if c.Problem == "" {
			c.Count(operations[i])
		}
	}
	return nil
}

func (h Home) writeHints(plan *Plan) error {
	operations, err := h.operationsOf(plan.Connectors)
	if err != nil {
		return err
	}
	_, old, err := h.readConfig()
	if err != nil {
		return err
	}
	edited := old
	for i, c := range plan.Connectors {
		if problem := c.startProblem(operations[i]); problem != "" {
			c.Problem = problem
		}
		edited = c.Hint(edited, operations[i])
	}
	if edited == old {
		return nil
	}
	path, err := h.checkEdit(edited)
	if err != nil {
		return err
	}
	return replaceFile(path, edited)
}

// checkConfigInForce fails if the server has not taken the operator's file, since it then lists no operations.
func (h Home) checkConfigInForce() error {
	_, err := h.API.Operations(config.Files)
	return err
}

// operationsOf starts connectors side by side, since each may take a minute to fail.
func (h Home) operationsOf(connectors []*Connector) ([][]report.Operation, error) {
	if err := h.checkConfigInForce(); err != nil {
		return nil, err
	}
	all := make([][]report.Operation, len(connectors))
	errs := make([]error, len(connectors))
	var asking sync.WaitGroup
	for i, c := range connectors {
		if c.State == Skipped || c.Problem != "" {
			continue
		}
		asking.Go(func() {
			operations, err := h.API.Operations(c.Name)
			// Nothing is found of a server that starts and has no tools.
			if err != nil && wire.ErrorOf(err).Status != http.StatusNotFound {
				errs[i] = err
			}
			all[i] = operations
		})
	}
	asking.Wait()
	return all, errors.Join(errs...)
}

func (h Home) credentialNames() ([]string, error) {
	stored, err := h.API.Credentials()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, credential := range stored {
		names = append(names, credential.Name)
	}
	return names, nil
}

// storeCredentials stores those whose values are known.
func (h Home) storeCredentials(plan *Plan) error {
	for _, c := range plan.Credentials {
		if c.Wanted != "" {
			continue
		}
		if _, err := h.API.SetCredential(c.Name, wire.Secret{Secret: c.Secret}); err != nil {
			return err
		}
	}
	return nil
}

// readConfig gives the operator's file, loaded and as text.
func (h Home) readConfig() (*config.Config, string, error) {
	data, err := source.Read(h.ConfigPath)
	if err != nil {
		return nil, "", err
	}
	loaded, err := h.loadConfig(data)
	return loaded, syntax.Text(data), err
}

func (h Home) loadConfig(data []byte) (*config.Config, error) {
	file := source.File{Path: h.ConfigPath, Text: data}
	if _, err := file.Gather(); err != nil {
		return nil, err
	}
	userHome, _ := os.UserHomeDir()
	return config.Load(file, userHome)
}

// checkEdit refuses a new text that does not load. It gives the path to write it to, so that a link stays a link.
func (h Home) checkEdit(edited string) (string, error) {
	if _, err := h.loadConfig([]byte(edited)); err != nil {
		// The cause is not wrapped, since its lines are those of a text that was never written.
		return "", fmt.Errorf("%s was left as it is, since it would not load with the additions: %s", h.ConfigPath, err.Error())
	}
	return filepath.EvalSymlinks(h.ConfigPath)
}

// replaceFile replaces a file whole and durably.
func replaceFile(path, text string) error {
	return home.Home(filepath.Dir(path)).Write(filepath.Base(path), strings.TrimSuffix(text, "\n"))
}
