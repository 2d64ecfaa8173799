package report

import "time"

// FileChange is what a run did to one path of a `write` folder.
type FileChange struct {
	Folder string `json:"folder"`
	Path   string `json:"path" doc:"Relative to the folder. A folder's ends in a slash, and one that is not UTF-8 is quoted."`
	Kind   string `json:"kind" enum:"add,edit,delete,branch,setting"`
	State  string `json:"state" enum:"ready,held,applied,declined,undone"`
	Why    string `json:"why,omitempty" doc:"Why it is not applied, in words that follow the path."`
	// Summary is for a branch or a setting of git.
	Summary  string `json:"summary,omitempty"`
	Conflict bool   `json:"conflict,omitempty" doc:"The person changed the path too, so the diff starts from their version."`
	Diff     string `json:"diff,omitempty"`
}

// Waits reports whether somebody, or the gate, has yet to decide on it.
func (c FileChange) Waits() bool { return c.State == "ready" || c.State == "held" }

// Changes is a page of a run's changes.
type Changes struct {
	Run     string       `json:"run"`
	Request string       `json:"request,omitempty" doc:"The open request for those that are held."`
	Counts  ChangeCounts `json:"counts" doc:"Of all pages."`
	Changes []FileChange `json:"changes"`
	Next    int          `json:"next,omitempty" doc:"The offset of the next page, if there is one."`
}

// ChangeCounts counts changes. The first three, and Git, are of those that are applied.
type ChangeCounts struct {
	Added    int      `json:"added"`
	Edited   int      `json:"edited"`
	Deleted  int      `json:"deleted"`
	Git      []string `json:"git,omitempty" doc:"What was done to branches and settings."`
	Waiting  int      `json:"waiting"`
	Declined int      `json:"declined"`
	Undone   int      `json:"undone"`
}

// Changed is what came of a person's word on some changes. Each list holds the first 1,000.
type Changed struct {
	Run       string       `json:"run"`
	Effects   []string     `json:"effects,omitempty"`
	Done      []FileChange `json:"done"`
	TotalDone int          `json:"total_done"`
	Left      []FileChange `json:"left" doc:"Those that could not be dealt with, each with why."`
	TotalLeft int          `json:"total_left"`
	Request   string       `json:"request,omitempty" doc:"The open request for what is still held."`
	Needs     string       `json:"needs,omitempty" doc:"Whose approval is still lacking, if nothing was applied for that reason."`
}

// Kept is what a server keeps between the runs of one task in its folders.
type Kept struct {
	ID      string    `json:"id"`
	Person  string    `json:"person"`
	Task    string    `json:"task"`
	Folders []string  `json:"folders"`
	Home    bool      `json:"home" doc:"It has a kept HOME, beside any copies."`
	UsedAt  time.Time `json:"used_at"`
	LastRun string    `json:"last_run"`
	UsedBy  string    `json:"used_by,omitempty" doc:"The run that has it now."`
}
