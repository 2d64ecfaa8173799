package operation

// Provenance is where a value that leaves its tree came from: classes of origin, and security domains.
type Provenance struct {
	Origins []string `json:"origins,omitempty"`
	Domains []string `json:"domains,omitempty"`
}
