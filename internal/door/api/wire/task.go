package wire

import (
	"encoding/json"
	"path/filepath"

	"behest/internal/audit/report"
	"behest/internal/learn/bounds"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
	"behest/internal/problem"
	"behest/internal/record/act"
)

// File is a YAML or JSON file. The server never reads it from its own disk.
type File struct {
	File   string            `json:"file,omitempty" doc:"Its absolute path. Relative paths in it start there, and messages name it. A key gives no file."`
	Text   string            `json:"text,omitempty"`
	Base64 []byte            `json:"base64,omitempty" doc:"Its bytes, in place of text."`
	Others map[string][]byte `json:"others,omitempty" doc:"The files that it refers to, by absolute path, in base64."`
}

// Load checks the file's form, and gives it as the loader takes it.
func (f File) Load() (source.File, error) {
	if !filepath.IsAbs(f.File) || f.Text != "" && f.Base64 != nil {
		return source.File{}, problem.Usage.Errorf("give an absolute path as file, and one of text and base64")
	}
	return source.File{Path: filepath.Clean(f.File), Text: append([]byte(f.Text), f.Base64...), Others: f.Others}, nil
}

// Task is a task file with its inputs.
type Task struct {
	File
	Input     map[string]json.RawMessage `json:"input,omitempty"`
	InputText map[string]string          `json:"input_text,omitempty" doc:"Inputs as typed, which take their types from the task."`
	InputDir  string                     `json:"input_dir,omitempty" doc:"Where those of them that are relative paths start. The default is the task file's folder."`
}

// CheckedTask is a task that could be issued.
type CheckedTask struct {
	OK       bool            `json:"ok"`
	Purpose  string          `json:"purpose"`
	Workflow bool            `json:"workflow"`
	Permits  []report.Permit `json:"permits"`
	Budget   []report.Meter  `json:"budget"`
	Sandbox  *act.Sandbox    `json:"sandbox,omitempty"`
	Resume   []string        `json:"resume,omitempty"`
	Most     bounds.Bounds   `json:"most" doc:"The most that it could do and spend without asking a person."`
	Warnings syntax.Problems `json:"warnings"`
}
