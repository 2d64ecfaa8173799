package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
)

// maxKeptStatements bounds the statements that a connection keeps compiled for callers that do not prepare their own.
const maxKeptStatements = 256

// keepingConnector opens connections that compile each statement only once. River takes a plain transaction and prepares
// nothing, and compiling its INSERT costs nearly as much as all the rest of a commit.
type keepingConnector struct{ driver.Connector }

func (c keepingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	opened, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	inner, ok := opened.(fullConn)
	if !ok {
		return nil, errors.Join(fmt.Errorf("SQLite's connection, a %T, lacks a method", opened), opened.Close())
	}
	return &keepingConn{fullConn: inner, kept: map[string]driver.Stmt{}}, nil
}

// fullConn is all that database/sql uses of SQLite's connection.
type fullConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

// keepingConn needs no lock, since database/sql uses a connection from one goroutine at a time.
type keepingConn struct {
	fullConn
	kept map[string]driver.Stmt
}

// ExecContext keeps only statements that have arguments. Those with none, such as a migration's, mostly run once.
func (c *keepingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if c.kept[query] == nil && len(args) > 0 && len(c.kept) < maxKeptStatements {
		statement, err := c.PrepareContext(ctx, query)
		if err != nil {
			return nil, err
		}
		c.kept[query] = statement
	}
	if statement, ok := c.kept[query].(driver.StmtExecContext); ok {
		return statement.ExecContext(ctx, args)
	}
	return c.fullConn.ExecContext(ctx, query, args)
}

func (c *keepingConn) Close() error {
	var errs []error
	for _, statement := range c.kept {
		errs = append(errs, statement.Close())
	}
	return errors.Join(append(errs, c.fullConn.Close())...)
}
