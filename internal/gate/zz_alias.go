package gate

import "behest/internal/upstream"

// Temporary: these go once their last callers are free to be edited.

var LoginNeeded = upstream.LoginNeeded
