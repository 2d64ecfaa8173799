package console

import (
	"behest/internal/door/api/client"
	"behest/internal/kernel/value"
)

// pulse is what an open page polls for, to learn whether to load itself again. It shows what any node did.
type pulse struct {
	// Open counts the requests that the person may answer.
	Open int `json:"open"`
	// Stamp changes with those requests, and with the entries of the page's run.
	Stamp string `json:"stamp"`
}

func servePulse(v *visit) error {
	p, err := v.pulse(v.query("run"))
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "application/json")
	_, _ = v.w.Write([]byte(value.Text(p)))
	return nil
}

// pulse is of the inbox and, if one is named, of a run. If only the run cannot be read, the inbox's part is still given.
func (v *visit) pulse(run string) (pulse, error) {
	if v.inbox == nil {
		inbox, err := v.api.Inbox(client.InboxQuery{Limit: 0})
		if err != nil {
			return pulse{}, err
		}
		v.inbox = &inbox
	}
	p := pulse{Open: v.inbox.Open, Stamp: v.inbox.Stamp}
	if run == "" {
		return p, nil
	}
	entries, err := v.entries(run)
	p.Stamp += "." + count(entries)
	return p, err
}

// entries counts those of a run's tree.
func (v *visit) entries(run string) (int64, error) {
	timeline, err := v.api.Timeline(run, 0, 0)
	return timeline.Entries, err
}
