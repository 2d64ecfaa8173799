// Package broker runs a connector in a confined process of its own, so that whatever parses an
// upstream's replies holds that upstream's credentials and nothing else. Start at [New].
//
// The core and the broker share one socket. Each may ask the other, and many requests may be open at once:
//
//	core → broker   start, tools, do, probe, close, piece
//	broker → core   token, follow, part, ask, own, room, room to read, content      and, with no reply: progress, changed, log
//
// The core trusts a broker as far as it trusts that broker's upstream: with the truth of its own
// results. It checks the form of all that comes back, and removes known secrets from it again.
//
// A call that was never written to the socket is not done. If the broker ends after that, the call is in doubt.
//
// The core's side is broker.go, process.go, confine.go, session.go, callback.go and limit.go.
// The broker's side is main.go, serve.go and build.go.
package broker
