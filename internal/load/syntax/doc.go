// Package syntax reads YAML into typed values and expressions, and knows nothing of what the keys mean.
//
// Start at [NewReader] and [Reader.Parse], which gives a tree of [Node]. Two rules hold for the methods that read a node:
//
//   - A nil node is an absent key, and reads as the zero value.
//   - A wrong value is noted as a [Problem] and reading goes on, so that one pass finds every mistake.
//     What was read must not be used unless [Reader.Err] is nil.
package syntax
