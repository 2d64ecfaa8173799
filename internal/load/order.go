package load

// Inputs gives a task's inputs as a run of it would have them, typed and with their defaults. It reads nothing else of the task.
func Inputs(file File, given Given, s Setting) (map[string]any, error) {
	g := s.grants(file.Path)
	top := g.parse(file.Text)
	if !top.isMap() {
		return nil, g.err()
	}
	in := g.inputs(top.get("input"), top, given, false)
	return in.values, g.err()
}
