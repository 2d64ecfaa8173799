package task_test

import (
	"testing"

	"behest/internal/kernel/value"
	"behest/internal/load/loadtest"
	"behest/internal/load/task"
	"behest/internal/record/entry"
)

func FuzzTask(f *testing.F) {
	loadtest.Seed(f, wrongTasks, "grant", "workflow")
	f.Fuzz(func(t *testing.T, text string) {
		draft, _, err := task.Check(loadtest.File(text), task.Given{}, home)
		if err != nil || draft == nil {
			loadtest.Explained(t, err)
		}
		issued, err := task.Load(loadtest.File(text), task.Given{}, home)
		if issued == nil {
			loadtest.Explained(t, err)
		} else if err := value.Decode(loadtest.Must(value.Encode(issued)), &entry.Issued{}); err != nil {
			t.Fatalf("the task cannot be read back: %v", err)
		}
	})
}
