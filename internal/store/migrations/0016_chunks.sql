-- +goose Up
-- The pieces of a tree's large payloads and of its bytes. A row never changes, and goes only with its tree's key.
CREATE TABLE chunks (
    tree TEXT NOT NULL,
    name BLOB NOT NULL, -- a digest of the content, keyed by the tree's key
    data BLOB NOT NULL, -- compressed, then encrypted under the tree's key
    PRIMARY KEY (tree, name)
);
