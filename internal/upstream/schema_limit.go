package upstream

import (
	"behest/internal/kernel/schema"
	"behest/internal/kernel/work"
)

// What compiling all the schemas of one listing may take. That is about 500,000 objects and lists.
const (
	maxListingSteps  = 10_000_000_000
	maxListingMemory = 384 << 20
)

func newListingBudget() *work.Budget {
	return work.New("its server's list of tools", maxListingSteps, maxListingMemory)
}

func compileSchema(source any, listing *work.Budget) (*schema.Schema, error) {
	// A schema that is too large by itself is set aside alone, and takes nothing from the others.
	if err := schema.Charge(source, work.New("the schema", schema.MaxCompileSteps, work.MaxMemory)); err != nil {
		return nil, err
	}
	if err := schema.Charge(source, listing); err != nil {
		return nil, err
	}
	return schema.Foreign(source)
}
