package part

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	_ "modernc.org/sqlite" // the driver
)

// openDurable opens a SQLite file as Behest does: one writer, and a sync at every commit.
func openDurable(path string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", "file:"+(&url.URL{Path: path}).EscapedPath()+
		"?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(ON)&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	return db, nil
}

// checkDurable reads the settings back, once all that might change them has run.
func checkDurable(db *sql.DB) error {
	var mode string
	var synchronous int
	err := db.QueryRow(`SELECT * FROM pragma_journal_mode, pragma_synchronous`).Scan(&mode, &synchronous)
	if err != nil {
		return err
	}
	if mode != "wal" || synchronous != 2 {
		return fmt.Errorf("SQLite is in journal mode %s with synchronous=%d, not WAL and FULL", mode, synchronous)
	}
	return nil
}

// serveProxy is the least that a durable proxy can do: it commits a call's arguments, passes it on, and commits its result.
func serveProxy(address, path string) error {
	db, err := openDurable(path)
	if err != nil {
		return err
	}
	if _, err := db.Exec(`CREATE TABLE log (id INTEGER PRIMARY KEY, body BLOB)`); err != nil {
		return err
	}
	record, err := db.Prepare(`INSERT INTO log (body) VALUES (?)`)
	if err != nil {
		return err
	}
	if err := checkDurable(db); err != nil {
		return err
	}
	self := &mcp.Implementation{Name: "proxy", Version: "1"}
	bank := &mcp.CommandTransport{Command: exec.Command(os.Args[0], "part", "bank-stdio")}
	upstream, err := mcp.NewClient(self, nil).Connect(context.Background(), bank, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	if err != nil {
		return err
	}
	server := mcp.NewServer(self, nil)
	server.AddTool(transfer, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if _, err := record.Exec([]byte(r.Params.Arguments)); err != nil {
			return nil, err
		}
		result, err := upstream.CallTool(ctx, &mcp.CallToolParams{Name: r.Params.Name, Arguments: r.Params.Arguments})
		if err != nil {
			return nil, err
		}
		body, err := json.Marshal(result)
		if err != nil {
			return nil, err
		}
		_, err = record.Exec(body)
		return result, err
	})
	// Like Behest it keeps no sessions, without which the SDK does not serve the newest revision.
	return http.ListenAndServe(address, mcpHandler(server, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}))
}
