-- +goose Up
-- The open requests in brief, so that listing them reads no tree's entries.
CREATE TABLE asks (
    request TEXT PRIMARY KEY,
    tree    TEXT NOT NULL,
    loose   BOOLEAN NOT NULL, -- its call is to be decided again with no answer
    brief   BLOB NOT NULL -- encrypted under the tree's key
);
CREATE INDEX asks_loose ON asks (tree) WHERE loose;
