// Package wire holds the shapes of the HTTP API's requests and answers, and the paths and constants that a client must
// share with the server. It does no I/O. An answer that a read-only package produces, such as report.Run, keeps that
// package's type. The OpenAPI document is generated from these types, and their tags are part of it. Start at [Error].
package wire

// The paths at which a server is reached.
const (
	// APIPath begins every route of the API.
	APIPath = "/v1"
	// MCPPath is where agents connect.
	MCPPath = "/mcp"
	// ConsolePath is where people's browsers connect.
	ConsolePath = "/console"
)

// WarningHeader says what is missing from an answer that is otherwise a success.
const WarningHeader = "Behest-Warning"

// StillWanted is a key in the _meta of an MCP cancellation. It says that the call is to go on, though nobody listens.
const StillWanted = "behest/still-wanted"
