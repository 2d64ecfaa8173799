package wire

import (
	"net/url"
	"strings"
	"time"

	"behest/internal/audit/report"
)

// LinkDestination is where a link leads after the login.
type LinkDestination struct {
	ID string `json:"id,omitempty" maxLength:"100" doc:"A run, a request or an effect."`
}

// ConsoleLink logs one browser in.
type ConsoleLink struct {
	URL       string    `json:"url"`
	Person    string    `json:"person"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Timeline is a page of a tree's entries, without their payloads.
type Timeline struct {
	Entries int64         `json:"entries" doc:"How many the whole tree has."`
	Lines   []report.Line `json:"lines"`
}

// ConsoleLinkLife is how long a [ConsoleLink] works.
const ConsoleLinkLife = 10 * time.Minute

// PageOf is the console's page for a run, a request or an effect, or "" if the id is none of those.
func PageOf(id string) string {
	switch {
	case strings.HasPrefix(id, "run_"):
		return ConsolePath + "/runs/" + url.PathEscape(id)
	case strings.HasPrefix(id, "req_"):
		return ConsolePath + "/requests/" + url.PathEscape(id)
	case strings.HasPrefix(id, "eff_"):
		return ConsolePath + "/effects/" + url.PathEscape(id)
	}
	return ""
}
