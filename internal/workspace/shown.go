package workspace

import "slices"

// Shown gives those of some relative paths that Hide leaves in a copy.
func (r Rules) Shown(paths []string) []string {
	hide := compile(r).hide
	return slices.DeleteFunc(slices.Clone(paths), hide.cover)
}
