package storage

import (
	"context"
	"errors"
	"fmt"
	"os"

	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/secret/keys"
	"behest/internal/server/home"
	"behest/internal/store"
)

// Check refuses a home that has lost its database or its master key, before anything is made in their place.
func Check(ctx context.Context, h home.Home, where string) error {
	found, err := store.Inspect(ctx, where)
	if err != nil {
		return err
	}
	shared := config.IsPostgres(where)
	if found.HomeKey == nil {
		if !found.Damaged && !h.Used() {
			return nil
		}
		return LostDatabase(h, found, shared)
	}
	master, err := keys.LoadMaster(h.Path(home.MasterKey))
	switch {
	case errors.Is(err, os.ErrNotExist):
		return MissingKey(h, shared)
	case err != nil:
		return err
	case !ledger.Fits(master.Ledger(), found.HomeKey):
		return WrongKey(h, found.Name, shared)
	}
	return nil
}

// LostDatabase is the error for a home that has been used, and whose database is not there.
func LostDatabase(h home.Home, found store.Found, shared bool) error {
	restore := fmt.Sprintf("Put %s back from a backup, and run `behest serve --paused`; or move the home away, and run `behest restore FILE`. "+
		"If the data is on PostgreSQL, name it as `database` in %s",
		home.Database, home.Config)
	if shared {
		restore = fmt.Sprintf("Correct `database` in %s, or restore a dump there and run `behest serve --paused`", home.Config)
	}
	also := ""
	if !Has(h, home.MasterKey) {
		also = fmt.Sprintf(", and %s is missing too", home.MasterKey)
	}
	return fmt.Errorf("this home has lost its database: %s %s%s. Nothing was changed.\n%s.\n%s",
		found.Name, found.Lack, also, restore, startAnew(h))
}

// MissingKey is the error for a database whose master key is not in the home.
func MissingKey(h home.Home, shared bool) error {
	return fmt.Errorf("%s is missing, and the database cannot be read without it; %s. Nothing was changed.\n%s",
		h.Path(home.MasterKey), KeyAdvice(shared), startAnew(h))
}

// WrongKey is the error for a master key under which the database cannot be read.
func WrongKey(h home.Home, database string, shared bool) error {
	return fmt.Errorf("%s is not the master key of %s, so one of them is another home's. Nothing was changed.\n"+
		"If that is the key, %s. If it is the database, put this home's own back.\n%s",
		h.Path(home.MasterKey), database, KeyAdvice(shared), startAnew(h))
}

// KeyAdvice says where to get a master key that is missing.
func KeyAdvice(shared bool) string {
	if shared {
		return "copy it from another node's home"
	}
	return "restore it from a backup"
}

func startAnew(h home.Home) string {
	return fmt.Sprintf("To start anew, with no runs, people or credentials and with every budget unspent, "+
		"move %s away and copy only %s into a new one", h, home.Config)
}
