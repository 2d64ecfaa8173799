package wire

// SigningSecret verifies the webhooks that have no secret of their own.
type SigningSecret struct {
	Secret string `json:"secret"`
}

// ScrapeToken opens /metrics, and nothing else.
type ScrapeToken struct {
	Token string `json:"token"`
}
