package api

import "behest/internal/door/api/wire"

// Temporary: see renames-cli.txt.
type (
	Finding = wire.Finding
	Login   = wire.Login
	Logout  = wire.Logout
)

const (
	OK          = wire.OK
	Warning     = wire.Warning
	Failed      = wire.Failed
	ConfigCheck = wire.ConfigCheck
	MCPPath     = wire.MCPPath
	ConsolePath = wire.ConsolePath
)

var Version = wire.Version
