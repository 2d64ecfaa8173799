package load

import (
	"behest/internal/load/config"
	"behest/internal/load/permit"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
	"behest/internal/load/task"
)

// Temporary aliases.
type (
	Problem  = syntax.Problem
	Problems = syntax.Problems
)

// Temporary aliases.
const (
	MaxFile = syntax.MaxFile
)

// Temporary aliases.
var (
	Suggest = syntax.Suggest
	Text    = syntax.Text
	Misread = syntax.Misread
)

// Temporary aliases.
type (
	File = source.File
)

// Temporary aliases.
var (
	Read = source.Read
)

// Temporary aliases.
type (
	Catalog = permit.Catalog
	Outage  = permit.Outage
)

// Temporary aliases.
const (
	MaxPermits = permit.MaxPermits
)

// Temporary aliases.
var (
	FreshName = permit.FreshName
)

// Temporary aliases.
type (
	Operator  = config.Config
	Connector = config.Connector
	MCP       = config.MCP
	HTTP      = config.HTTP
	Route     = config.Route
	Model     = config.Model
	Auth      = config.Auth
	Endpoints = config.Endpoints
	Lending   = config.Lending
	Signals   = config.Signals
	Receiver  = config.Receiver
	Telemetry = config.Telemetry
	Traces    = config.Traces
	Console   = config.Console
	OIDC      = config.OIDC
	Node      = config.Node
	Snapshot  = config.Snapshot
	Outline   = config.Outline
)

// Temporary aliases.
const (
	Files               = config.Files
	Web                 = config.Web
	Net                 = config.Net
	Memory              = config.Memory
	SQLite              = config.SQLite
	DefaultMaxProcesses = config.DefaultMaxProcesses
	Webhook             = config.Webhook
	Slack               = config.Slack
	Command             = config.Command
	OnRequest           = config.OnRequest
	OnAnswer            = config.OnAnswer
	OnEnd               = config.OnEnd
	OnExpiry            = config.OnExpiry
	WithPurpose         = config.WithPurpose
	WithReasons         = config.WithReasons
	WithQuestion        = config.WithQuestion
	WithArgs            = config.WithArgs
	OTLPProtobuf        = config.OTLPProtobuf
	OTLPJSON            = config.OTLPJSON
)

// Temporary aliases.
var (
	Config           = config.Load
	StoredConfig     = config.LoadStored
	NodeOf           = config.NodeOf
	IsPostgres       = config.IsPostgres
	WithoutPasswords = config.WithoutPasswords
	Private          = config.Private
)

// Temporary aliases.
type (
	Setting   = task.Env
	Given     = task.Given
	Narrowing = task.Narrowing
	Amendment = task.Amendment
)

// Temporary aliases.
const (
	DefaultExpires  = task.DefaultExpires
	DefaultAbandon  = task.DefaultAbandon
	DefaultRequests = task.DefaultRequests
)

// Temporary aliases.
var (
	Task        = task.Load
	Check       = task.Check
	Child       = task.Child
	Plan        = task.Plan
	Amend       = task.Amend
	Inputs      = task.Inputs
	Contracts   = task.Contracts
	Capability  = task.Capability
	Delegation  = task.Delegation
	Invocation  = task.Invocation
	Widening    = task.Widening
	Filled      = task.Filled
	MisreadTask = task.Misread
	TaskOf      = task.FileOf
)

// Tighter is a temporary alias.
func Tighter[T ~int | ~int64](a, b T) T { return permit.Tighter(a, b) }
