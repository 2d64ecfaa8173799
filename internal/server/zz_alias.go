package server

import (
	"behest/internal/server/migrate"
)

// Move is [migrate.ToPostgres].
var Move = migrate.ToPostgres
