-- +goose Up
-- Each attempt of a named Act. A projection of entries, so it holds no values and outlives erasure.
CREATE TABLE invocations (
    run        TEXT    NOT NULL,
    step       TEXT    NOT NULL,
    attempt    INTEGER NOT NULL, -- from 1
    tree       TEXT    NOT NULL,
    seq        INTEGER NOT NULL, -- the entry that started it
    started_at INTEGER NOT NULL,
    act        TEXT    NOT NULL,
    version    TEXT    NOT NULL,
    outcome    TEXT    NOT NULL,
    admitted   BOOLEAN NOT NULL,
    denied     BOOLEAN NOT NULL DEFAULT FALSE, -- the gate denied one of its calls
    label      TEXT    NOT NULL DEFAULT '',
    label_by   TEXT    NOT NULL DEFAULT '',
    PRIMARY KEY (run, step, attempt)
);
CREATE INDEX invocations_of_act ON invocations (act, started_at);
CREATE INDEX invocations_newest ON invocations (started_at);

-- The trees that hold copies of another's payloads, and so are erased with it.
CREATE TABLE copies (
    source TEXT NOT NULL,
    tree   TEXT NOT NULL,
    PRIMARY KEY (source, tree)
);
