-- +goose Up
-- The trees on which a server was working when it died.
CREATE TABLE crashes (
    tree    TEXT PRIMARY KEY,
    head    INTEGER NOT NULL, -- its last entry, at the last crash
    life    TEXT    NOT NULL, -- names the process that died, so that no crash counts twice
    at      INTEGER NOT NULL,
    crashes INTEGER NOT NULL,
    aside   INTEGER NOT NULL  -- the kind of work from which on it is refused, or 0
);
