package project

import (
	"reflect"
	"testing"

	"behest/internal/record/act"
	"behest/internal/record/entry"
)

func TestAProfilesProjectOutlastsItsTaskFile(t *testing.T) {
	of := func(file, profile string) Project {
		p, _ := Of("ada", &entry.Issued{File: file, Profile: profile, Sandbox: &act.Sandbox{Write: []string{"/shop"}}})
		return p
	}
	own := of("/shop/.behest/task.yaml", "claude")
	if made := of("/shop/.behest/made", "claude"); !reflect.DeepEqual(made, own) || own.Task != "behest claude" {
		t.Errorf("the projects are %v and %v", made, own)
	}
	for _, other := range []string{"codex", ""} {
		if reflect.DeepEqual(of("/shop/.behest/task.yaml", other), own) {
			t.Errorf("the profile %q has the same project", other)
		}
	}
}
