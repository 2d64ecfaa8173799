package main

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// contextForge starts IBM's gateway in front of a bank, and gives what connects a client to it.
func (r *rig) contextForge(bank string) (connect func() (*agent, error), err error) {
	secret := func() string { return rand.Text() + "-a1!" + strings.ToLower(rand.Text()) }
	env := []string{
		"JWT_SECRET_KEY=" + secret(), "AUTH_ENCRYPTION_SECRET=" + secret(), "BASIC_AUTH_PASSWORD=" + secret(),
		"PLATFORM_ADMIN_PASSWORD=" + secret(), "DEFAULT_USER_PASSWORD=" + secret(), "PASSWORD_CHANGE_ENFORCEMENT_ENABLED=false",
		"DATABASE_URL=sqlite:///" + filepath.Join(r.dir, "contextforge.db"),
		// It reaches the bank, and nothing else.
		"SSRF_ALLOW_LOCALHOST=true", "OTEL_ENABLE_OBSERVABILITY=false", "OBSERVABILITY_ENABLED=false", "MCPGATEWAY_CATALOG_ENABLED=false",
		"RATE_LIMITING_ENABLED=false", "RATE_LIMITING_REDIS_ENABLED=false",
		// From its tuning guide.
		"ENVIRONMENT=production", "CACHE_TYPE=memory", "LOG_LEVEL=ERROR", "DISABLE_ACCESS_LOG=true", "AUDIT_TRAIL_ENABLED=false",
		"HTTPX_MAX_CONNECTIONS=200", "HTTPX_MAX_KEEPALIVE_CONNECTIONS=100", "TOKEN_USAGE_LOGGING_ENABLED=false",
		// With sessions it keeps its connections to the bank. A client holds one connection, and so stays with its worker.
		"USE_STATEFUL_SESSIONS=true",
	}
	python := r.tool("contextforge/bin/python")
	gateway, err := r.serve(env, func(port string) []string {
		return []string{
			python, "-m", "gunicorn", "mcpgateway.main:app", "--bind", "127.0.0.1:" + port,
			"--workers", strconv.Itoa(runtime.NumCPU()), "--worker-class", "uvicorn.workers.UvicornWorker", "--preload",
			"--timeout", "600", "--keep-alive", "600", "--graceful-timeout", "2",
		}
	})
	if err != nil {
		return nil, err
	}
	mint := r.command(env, python, "-m", "mcpgateway.utils.create_jwt_token", "--username", "admin@example.com", "--admin", "--exp", "60")
	minted, err := mint.Output()
	if err != nil {
		return nil, fmt.Errorf("making its token: %w", err)
	}
	token := strings.TrimSpace(string(minted))
	admin := r.client(gateway.url, token)
	if _, err := admin.post("/gateways", object{"name": "bank", "url": bank, "transport": "STREAMABLEHTTP"}); err != nil {
		return nil, err
	}
	return func() (*agent, error) { return r.agent(gateway.url+"/mcp/", token, "bank-transfer") }, nil
}
