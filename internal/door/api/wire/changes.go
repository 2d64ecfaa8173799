package wire

// Paths names some of a run's changes. With none it names all.
type Paths struct {
	Paths []string `json:"paths,omitempty" maxItems:"1000" doc:"Files or folders."`
	Dir   string   `json:"dir,omitempty" doc:"Where a relative path starts, if that leads into a folder of the run. Otherwise it starts at each folder."`
}

// Inheritance says whether a run's agent would get its project's kept state unasked.
type Inheritance struct {
	Wider []string `json:"wider,omitempty" doc:"How its grant is wider than the one that has that state. Each follows \"this grant\"."`
}
