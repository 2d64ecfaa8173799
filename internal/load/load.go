// Package load holds no code. The packages below it read the files that people write into the kernel's values:
//
//	task     a task file, with its Acts and steps, and all that changes a run's grant
//	config   behest.yaml
//	permit   what both have: permits, constraints, budgets, policy and sandboxes
//	source   a file's text and the files that it refers to; the only one that does I/O
//	syntax   YAML nodes, typed values, expressions and problems
//
// Each imports only those below it in this list. Whatever is wrong with a file comes back
// as syntax.Problems, each with a line and a next step. Start at task.Load or config.Load.
package load
