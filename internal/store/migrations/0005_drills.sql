-- +goose Up
-- How far into the Merkle log each projection has read.
CREATE TABLE projected (
    name     TEXT PRIMARY KEY,
    position INTEGER NOT NULL
);

-- The requests that drills can be made from. A projection of entries, so it holds no values.
CREATE TABLE drill_sources (
    request     TEXT PRIMARY KEY,
    tree        TEXT    NOT NULL,
    kind        TEXT    NOT NULL,
    answered_by TEXT    NOT NULL, -- '' while it is open
    opened_at   INTEGER NOT NULL
);
CREATE INDEX drill_sources_newest ON drill_sources (kind, opened_at);
CREATE INDEX drill_sources_of_tree ON drill_sources (tree);

-- A drill is made afresh from its source and its seed whenever it is shown, so it goes with its run.
CREATE TABLE drills (
    id          TEXT PRIMARY KEY,
    person      TEXT    NOT NULL,
    kind        TEXT    NOT NULL,
    source      TEXT    NOT NULL, -- a request, or the name of a starter
    seed        INTEGER NOT NULL,
    offered_at  INTEGER NOT NULL,
    answer      TEXT    NOT NULL DEFAULT '',
    outcome     TEXT    NOT NULL DEFAULT '',
    entry       INTEGER NOT NULL DEFAULT 0, -- the entry of the home's tree that recorded the answer
    answered_at INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX drills_of_person ON drills (person, kind);
