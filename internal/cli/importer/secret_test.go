package importer

import (
	"encoding/json"
	"strings"
	"testing"
)

var unmark = strings.NewReplacer("<", "", ">", "")

// In these tables, what is between < and > must go to the vault, and nothing else.

func TestSecretsInVariables(t *testing.T) {
	for _, want := range []string{
		"GITHUB_TOKEN:<swordfish>", "apiKey:<swordfish>", "PGPASSWORD:<swordfish>", "AWS_SECRET_ACCESS_KEY:</k3Jq9ZxT7mWp2Lr8/Vb5Nc1Hd6Fg4Sa0Ye>",
		"AUTH:Basic <dTpzd29yZGZpc2g=>", "OTHER:<k3Jq9ZxT7mWp2Lr8>", "OTHER:<sword#fish!>", "OTHER:<0f8e2a9c41b7d6e35a0c9f12b84d7e6a>",
		"DATABASE_URL:postgres://app:<sw0rd/f@sh>@db/shop", "DATABASE_URL:postgres://<postgres:postgres>@db/shop", "REDIS:redis://:<sw0rdfish>@db:6379",
		"DSN:app:<sw0rdfish>@tcp(db)/shop", "SQL:Server=db;Password=<sword fish>;Encrypt=true",
		`HEADERS:{"Authorization": "Bearer <swordfish>", "Version": "2022-06-28"}`,
		"HOOK:https://chat.example/services/<k3Jq9ZxT7mWp2Lr8>", "SENTRY:https://<0f8e2a9c41b7d6e35a0c9f12b84d7e6a>@errors.example/1",
		"DEBUG:true", "USE_AUTH:false", "MAX_TOKENS:4096", "NODE_ENV:production", "AWS_REGION:us-east-1", "MODEL:text-embedding-3-small",
		"KEY_FILE:/etc/keys/a1b2c3d4e5.pem", "DATA:./data", "TOKEN_URL:https://login.example/oauth2/token", "AUTH_TYPE:basic", "GIT_AUTHOR:a@mail.example",
		"API:http://127.0.0.1:8080/@scope/x", "TOOLSETS:repos,issues,pullRequests", "EMPTY_TOKEN:",
	} {
		name, text, _ := strings.Cut(unmark.Replace(want), ":")
		file, _ := json.Marshal(map[string]any{"command": "x", "env": map[string]string{name: text}})
		if got := outcome(t, t.TempDir(), "a.json", string(file)); got != "a: x ["+want+"]" {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSecretsInArguments(t *testing.T) {
	for _, want := range []string{
		"--api-key=<sword fish>", "--token|<swordfish>", "--password|<-swordfish>", "-e|DB_PASSWORD=<swordfish>", "--header|X-Api-Key: <swordfish>",
		"-k|<sk-swordfishswordfish>", "-c|serve --token <swordfish> --quiet", "https://tools.example/mcp?apiKey=<swordfish>&profile=work",
		`--config|{"token":"<swordfish>"}`, "-u|<app:swordfish>", "<3f2b8c1e-9a4d-4e7b-8c55-0d1e2f3a4b5c>",
		"-y|@modelcontextprotocol/server-filesystem@2025.8.21|/srv/a1b2c3d4e5f6", "-e|GITHUB_TOKEN|images.example/tools/mcp-server:v1.2.3",
		"--no-auth|serve", "--auth|--stdio", "--key-file|key.pem", "awslabs.s3-tables-mcp-server@latest", "mcp-server-k8s|context7-mcp|oauth2client",
		"tool@sha256:" + strings.Repeat("0f8e2a9c", 8), "auth-server:latest",
	} {
		file, _ := json.Marshal(map[string]any{"command": "x", "args": strings.Split(unmark.Replace(want), "|")})
		if got := outcome(t, t.TempDir(), "a.json", string(file)); got != "a: x ["+strings.ReplaceAll(want, "|", " ")+"]" {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
