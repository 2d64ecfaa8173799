package wire

import "time"

// The kinds of [KeyOrSchedule].
const (
	Key      = "key"
	Schedule = "schedule"
)

// KeyOrSchedule is an API key or a schedule. Each issues one task in its owner's name.
type KeyOrSchedule struct {
	Name  string `json:"name"`
	Kind  string `json:"kind" enum:"key,schedule"`
	Owner string `json:"owner" doc:"The person in whose name its runs are issued."`
	File  string `json:"file"`

	Cron      string    `json:"cron,omitempty"`
	Next      time.Time `json:"next,omitzero"`
	LastRun   string    `json:"last_run,omitempty"`
	LastError string    `json:"last_error,omitempty" doc:"Why the last time passed with no run."`

	Problem string `json:"problem,omitempty" doc:"In a list: why it issues nothing, and what to do about that."`
}

// KeyOrScheduleRequest is a task to be issued in the caller's name. The inputs given here are fixed.
type KeyOrScheduleRequest struct {
	Task
	Name string `json:"name,omitempty"`
	Cron string `json:"cron,omitempty" maxLength:"200" doc:"For a schedule: five fields of cron or @every DURATION, in UTC unless it begins with CRON_TZ=ZONE."`
}

// AddedKeyOrSchedule is a new key or schedule.
type AddedKeyOrSchedule struct {
	KeyOrSchedule
	Token string `json:"token,omitempty" doc:"A key's bearer token, shown only now."`
	URL   string `json:"url,omitempty" doc:"Where a backend posts its runs."`
}
