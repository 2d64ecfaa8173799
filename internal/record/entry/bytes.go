package entry

import "behest/internal/kernel/value"

// Received is a bytes value whose content has been stored, in the transaction of the outcome or the output that mentions it.
type Received struct {
	Value value.Bytes `json:"value"`
	// Chunks says where the content is among the tree's chunks.
	Chunks []byte `json:"chunks"`
}

// Passed is the bytes values that a run is given in its input, or in the output of a child.
type Passed struct {
	From    string   `json:"from"`
	Digests []string `json:"digests"`
}
