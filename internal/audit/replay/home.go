package replay

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sort"
	"sync"
	"time"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/record/entry"
)

// epoch is the home as one of its entries left it.
type epoch struct {
	at     time.Time
	config *config.Config
	// offers holds the versions of each connector's operations.
	offers map[string][]string
}

// home is what the home's own tree says of the operator's file and of operations.
type home struct {
	source Source

	mu      sync.Mutex
	read    int64
	epochs  []*epoch
	configs map[string][]*epoch
	// offers holds the latest, by the version of the operator's file and then by connector. Latest is over all versions.
	offers map[string]map[string][]string
	latest map[string][]string
	specs  map[string]func() (*operation.Spec, error)
}

type homePayload struct {
	Snapshot json.RawMessage `json:"world"`
	Versions map[string]json.RawMessage
	Offer    *struct {
		Config, Connector string
		Versions          []string
	}
}

func newHome(source Source) (*home, error) {
	h := &home{
		source:  source,
		configs: map[string][]*epoch{},
		offers:  map[string]map[string][]string{},
		latest:  map[string][]string{},
		specs:   map[string]func() (*operation.Spec, error){},
	}
	return h, h.catchUp()
}

// Operations gives a way to find one by the version that a decision names.
func Operations(source Source) (func(version string) (*operation.Spec, error), error) {
	h, err := newHome(source)
	return h.spec, err
}

// catchUp reads what has been appended since, which a run that is still under way may rely on.
func (h *home) catchUp() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for {
		records, err := h.source.Records(entry.HomeTree, h.read, page)
		if err != nil || len(records) == 0 {
			return err
		}
		for _, r := range records {
			h.read = r.Seq
			h.add(r)
		}
	}
}

// add passes over what it cannot read, and a decision that depended on that is reported.
func (h *home) add(r *ledger.Record) {
	var p homePayload
	if r.Kind != entry.HomeConfigured && r.Kind != entry.HomeOperations {
		return
	}
	if err := value.Decode(r.Payload, &p); err != nil {
		return
	}
	for version, raw := range p.Versions {
		h.specs[version] = sync.OnceValues(func() (*operation.Spec, error) { return readSpec(version, raw) })
	}
	var snapshot config.Snapshot
	if err := value.Decode(p.Snapshot, &snapshot); err == nil && snapshot.Version != "" {
		e := &epoch{r.At, snapshot.Config(), h.offers[snapshot.Version]}
		h.epochs = append(h.epochs, e)
		h.configs[snapshot.Version] = append(h.configs[snapshot.Version], e)
	}
	if o := p.Offer; o != nil {
		offers := map[string][]string{}
		maps.Copy(offers, h.offers[o.Config])
		offers[o.Connector] = o.Versions
		h.offers[o.Config] = offers
		h.latest[o.Connector] = o.Versions
		if n := len(h.epochs); n > 0 && h.epochs[n-1].config.Version == o.Config {
			h.epochs = append(h.epochs, &epoch{r.At, h.epochs[n-1].config, offers})
		}
	}
}

func readSpec(version string, raw []byte) (*operation.Spec, error) {
	spec := &operation.Spec{Version: version}
	if err := value.Decode(raw, spec); err != nil {
		return nil, err
	}
	parsed, err := value.Parse(spec.Tool)
	if err != nil {
		return nil, err
	}
	definition, _ := parsed.(map[string]any)
	spec.Description, _ = definition["description"].(string)
	spec.Input, err = schema.Recorded(definition["inputSchema"])
	return spec, err
}

// find looks something up, and once more after catching up.
func find[T any](h *home, look func() (T, bool)) (T, bool) {
	locked := func() (T, bool) {
		h.mu.Lock()
		defer h.mu.Unlock()
		return look()
	}
	v, found := locked()
	if found {
		return v, true
	}
	if err := h.catchUp(); err != nil {
		return v, false
	}
	return locked()
}

func (h *home) spec(version string) (*operation.Spec, error) {
	read, found := find(h, func() (func() (*operation.Spec, error), bool) { return h.specs[version], h.specs[version] != nil })
	if !found {
		return nil, fmt.Errorf("the home's log does not hold version %s of the operation", version)
	}
	return read()
}

// before is the index of the last epoch that began no later than a time, or else of the first.
func before(epochs []*epoch, at time.Time) int {
	return max(0, sort.Search(len(epochs), func(i int) bool { return epochs[i].at.After(at) })-1)
}

// config gives a version of the operator's file. One text reads differently once the home has moved, so the time matters.
func (h *home) config(version string, at time.Time) (*config.Config, error) {
	epochs, found := find(h, func() ([]*epoch, bool) { return h.configs[version], h.configs[version] != nil })
	if !found {
		return nil, fmt.Errorf("the home's log does not hold version %s of the operator's file", version)
	}
	return epochs[before(epochs, at)].config, nil
}

// at gives the epoch of a time. It is empty if the home has recorded none.
func (h *home) at(at time.Time) *epoch {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.epochs == nil {
		return &epoch{config: &config.Config{}}
	}
	return h.epochs[before(h.epochs, at)]
}

// around lists the epochs near a time. A run's transaction may begin just before or after the entry of the epoch that it sees.
func (h *home) around(at time.Time) []*epoch {
	const reach = 8
	_ = h.catchUp() // Without the latest, a difference is reported.
	h.mu.Lock()
	defer h.mu.Unlock()
	i := before(h.epochs, at)
	return slices.Clone(h.epochs[max(0, i-reach):min(len(h.epochs), i+reach)])
}

// offer gives a connector's operations in an epoch or, if it was not reached then and lenient is set, as they last were.
func (h *home) offer(e *epoch, connector string, lenient bool) ([]*operation.Spec, error) {
	versions, reached := e.offers[connector]
	if !reached && lenient {
		versions, reached = find(h, func() ([]string, bool) {
			latest, ok := h.latest[connector]
			return latest, ok
		})
	}
	if !reached {
		return nil, fmt.Errorf("the ledger has no list of its operations, and replay reaches nothing (`behest ops` records one)")
	}
	ops := make([]*operation.Spec, len(versions))
	for i, version := range versions {
		op, err := h.spec(version)
		if err != nil {
			return nil, err
		}
		ops[i] = op
	}
	return ops, nil
}
