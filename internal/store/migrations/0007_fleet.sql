-- +goose Up
-- The node that appended the entry, and so has its call or its program. Negative while any one node may claim that.
ALTER TABLE entries ADD COLUMN node INTEGER NOT NULL DEFAULT 0;

-- The servers that share a database on PostgreSQL. Times are by the database's clock.
CREATE TABLE nodes (
    id     INTEGER PRIMARY KEY,
    seat   TEXT    NOT NULL, -- a digest of its machine and its home
    about  TEXT    NOT NULL,
    seen   INTEGER NOT NULL,
    steady INTEGER NOT NULL  -- since when it has been seen with no gap
);
