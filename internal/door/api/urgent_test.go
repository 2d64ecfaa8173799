package api

import "testing"

func TestEachUrgentActionIsARoute(t *testing.T) {
	for _, action := range urgentActions {
		if action.Who() == 0 {
			t.Errorf("there is no route %q", action)
		}
	}
}
