package server

import (
	"behest/internal/server/migrate"
	"behest/internal/server/storage"
)

// Move is [migrate.ToPostgres].
var Move = migrate.ToPostgres

var keyAdvice = storage.KeyAdvice
