package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
)

// maxKeptStatements bounds the statements that a connection keeps compiled for callers that do not prepare their own.
const maxKeptStatements = 256

// keepingConnector opens connections that compile each statement only once. River takes a plain transaction and prepares
// nothing, and compiling its INSERT costs nearly as much as all the rest of a commit.
type keepingConnector struct {
	driver.Connector
	disk *disk
}

func (c keepingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	opened, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	inner, ok := opened.(fullConn)
	if !ok {
		return nil, errors.Join(fmt.Errorf("SQLite's connection, a %T, lacks a method", opened), opened.Close())
	}
	conn := &keepingConn{fullConn: inner, disk: c.disk, kept: map[string]driver.Stmt{}}
	// The last process may have died between a deletion and its scrub. The flush that is owed tries again, and reports any error.
	_ = conn.scrub()
	return conn, nil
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
	disk *disk
	// usage is nil outside a transaction.
	usage *usage
	kept  map[string]driver.Stmt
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
	c.beforeWrite(args)
	return c.fullConn.ExecContext(ctx, query, args)
}

// fullStmt is all that database/sql uses of SQLite's statement.
type fullStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// PrepareContext gives a statement that finds room before it writes.
func (c *keepingConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	prepared, err := c.fullConn.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	inner, ok := prepared.(fullStmt)
	if !ok {
		return nil, errors.Join(fmt.Errorf("SQLite's statement, a %T, lacks a method", prepared), prepared.Close())
	}
	return writingStmt{inner, c}, nil
}

type writingStmt struct {
	fullStmt
	conn *keepingConn
}

func (s writingStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	s.conn.beforeWrite(args)
	return s.fullStmt.ExecContext(ctx, args)
}

// numbers runs a statement to its end, and scans the first columns of its rows.
func (c *keepingConn) numbers(query string, into ...*int64) error {
	rows, err := c.QueryContext(context.Background(), query, nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	row := make([]driver.Value, len(rows.Columns()))
	for {
		err := rows.Next(row)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for i, number := range into {
			*number, _ = row[i].(int64)
		}
	}
}

func (c *keepingConn) Close() error {
	var errs []error
	for _, statement := range c.kept {
		errs = append(errs, statement.Close())
	}
	return errors.Join(append(errs, c.fullConn.Close())...)
}
