-- Spaces, keys and calls appear in clear only as keyed digests.

-- +goose Up
CREATE TABLE memory (
    space      TEXT    NOT NULL,
    slot       TEXT    NOT NULL, -- the digest of the space and the key
    version    INTEGER NOT NULL,
    run        TEXT    NOT NULL, -- the run that wrote it
    expires_at INTEGER NOT NULL,
    key        BLOB    NOT NULL, -- encrypted apart, so that a search can sort without reading values
    record     BLOB    NOT NULL, -- the value and its provenance, encrypted
    PRIMARY KEY (space, slot)
);
CREATE INDEX memory_of_run ON memory (run);
CREATE INDEX memory_expiring ON memory (expires_at) WHERE expires_at > 0;

-- The last version given in each space. It outlives the values, so that none repeats.
CREATE TABLE memory_spaces (
    space   TEXT PRIMARY KEY,
    version INTEGER NOT NULL
);

-- The answer to each change, for when its call is sent again.
CREATE TABLE memory_calls (
    id     TEXT PRIMARY KEY,
    run    TEXT NOT NULL,
    answer TEXT NOT NULL
);
CREATE INDEX memory_calls_of_run ON memory_calls (run);
