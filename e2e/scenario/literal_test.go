package scenario

import (
	"context"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestASecretThatIsWrittenInTheOperatorsFileIsScrubbedToo(t *testing.T) {
	const secret = "s3cret-of-the-bank"
	h := emptyHouse(t)
	h.bank.mcp.AddTool(&mcp.Tool{Name: "whoami", InputSchema: object{"type": "object"}}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		said := r.Extra.Header.Get("Authorization") + " " + r.Extra.Header.Get("X-Tenant")
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: said}}}, nil
	})
	h.configureAll(`connectors: {bank: {mcp: {url: $BANK/mcp, headers: {Authorization: "Bearer ` + secret + `", X-Tenant: accounts-payable-2}}}}`)
	for range 2 {
		h.restart()
		h.want(h.open("permits: [{op: bank.whoami}]").call("bank_whoami", `{}`), "text", "Bearer [secret in behest.yaml] accounts-payable-2")
	}
	if export := h.api("GET /export", nil).String(); strings.Contains(export, secret) || !strings.Contains(export, "X-Tenant") {
		t.Errorf("the export is %s", export)
	}
}
