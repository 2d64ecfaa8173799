-- +goose Up
-- The fleet's sums by day since 1970, in exact decimals, up to a position in the Merkle log.
CREATE TABLE tallies (
    day    INTEGER NOT NULL,
    name   TEXT    NOT NULL,
    amount TEXT    NOT NULL,
    PRIMARY KEY (day, name)
);
CREATE TABLE tallied (position INTEGER PRIMARY KEY);
INSERT INTO tallied VALUES (0);

-- What is still open in a tree at that position.
CREATE TABLE tallying (
    tree  TEXT PRIMARY KEY,
    state TEXT NOT NULL
);

CREATE TABLE answers (
    day    INTEGER NOT NULL,
    waited INTEGER NOT NULL -- milliseconds
);
CREATE INDEX answers_by_day ON answers (day, waited);

-- The connectors that are down.
CREATE TABLE outages (
    connector TEXT PRIMARY KEY,
    since     INTEGER NOT NULL,
    why       TEXT    NOT NULL,
    answered  BOOLEAN NOT NULL, -- it takes connections, so only a request shows whether it is back
    probe_at  INTEGER NOT NULL
);

-- Each upstream's last list of tools, which stands in while it is down.
CREATE TABLE listings (
    connector TEXT PRIMARY KEY,
    settings  TEXT NOT NULL, -- a digest of how it was reached
    tools     TEXT NOT NULL
);

-- The trees that should be moving and are not. A row counts only while the tree's head is the same.
CREATE TABLE stuck (
    tree   TEXT PRIMARY KEY,
    head   INTEGER NOT NULL,
    nudged INTEGER NOT NULL,
    why    TEXT    NOT NULL -- '' until a nudge has not helped
);

-- What a person last said to the proposals on one subject.
CREATE TABLE verdicts (
    subject TEXT PRIMARY KEY, -- a digest of the task's path and an operation or a permit's name
    verdict TEXT    NOT NULL,
    at      INTEGER NOT NULL
);
