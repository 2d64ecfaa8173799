package entry

// Changes is what a request of kind [AskChanges] is about: all of a run's changes that are held in one server's home.
type Changes struct {
	// Keeper identifies that home, and Server is where it was served.
	Keeper string `json:"keeper"`
	Server string `json:"server"`
	// Digest covers every change, with its versions. Once that differs, another request replaces this one.
	Digest   string `json:"digest"`
	Replaces string `json:"replaces,omitempty"`
	// Listed holds the first of Total.
	Total  int          `json:"total"`
	Listed []HeldChange `json:"listed"`
}

// HeldChange is one held change, in brief.
type HeldChange struct {
	Folder string `json:"folder"`
	Path   string `json:"path"`
	Kind   string `json:"kind"`
	Why    string `json:"why"`
}

// CodeReplaced is on the entries by which one request of kind [AskChanges] takes the place of another.
const CodeReplaced = "replaced"
