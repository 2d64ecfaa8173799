-- +goose Up
-- The open requests in brief, so that listing them reads no tree's entries.
CREATE TABLE asks (
    request TEXT PRIMARY KEY,
    tree    TEXT NOT NULL,
    brief   BLOB NOT NULL -- encrypted under the tree's key
);
