-- Times are microseconds since 1970; 0 is never.

-- +goose Up
CREATE TABLE trees (
    id       TEXT PRIMARY KEY,
    key      BLOB,                       -- encrypted under the master key; NULL once erased
    head     INTEGER NOT NULL DEFAULT 0, -- the last entry, and its hash
    hash     TEXT    NOT NULL DEFAULT '',
    sealed   INTEGER NOT NULL DEFAULT 0, -- the last entry in the Merkle log
    due      INTEGER NOT NULL DEFAULT 0, -- when the tree next needs looking at
    alarm    INTEGER NOT NULL DEFAULT 0, -- when a job will look at it
    busy     BOOLEAN NOT NULL DEFAULT FALSE,
    requests INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX trees_unsealed ON trees (id) WHERE sealed < head;
CREATE INDEX trees_due ON trees (due) WHERE due > 0;
CREATE INDEX trees_busy ON trees (id) WHERE busy;
CREATE INDEX trees_asking ON trees (id) WHERE requests > 0;

CREATE TABLE entries (
    tree    TEXT    NOT NULL,
    seq     INTEGER NOT NULL,
    entry   TEXT    NOT NULL, -- the exact bytes that are hashed
    payload BLOB,
    PRIMARY KEY (tree, seq)
);

-- The order of the Merkle log: from position on come entries first to last of tree.
CREATE TABLE log (
    position INTEGER PRIMARY KEY,
    tree     TEXT    NOT NULL,
    first    INTEGER NOT NULL,
    last     INTEGER NOT NULL
);

CREATE TABLE checkpoint (
    id       INTEGER PRIMARY KEY CHECK (id = 1),
    note     TEXT NOT NULL,
    frontier TEXT NOT NULL
);

-- The first run of each tree.
CREATE TABLE runs (
    id        TEXT PRIMARY KEY,
    tree      TEXT    NOT NULL,
    issuer    TEXT    NOT NULL,
    via       TEXT    NOT NULL, -- the key or schedule that issued it, or ''
    state     TEXT    NOT NULL,
    issued_at INTEGER NOT NULL,
    purpose   BLOB,       -- encrypted under the tree's key
    key       TEXT UNIQUE -- a keyed digest of the issuer and their --key
);
CREATE INDEX runs_newest ON runs (issued_at);
CREATE INDEX runs_of_tree ON runs (tree);

-- A role's charges over all trees, as running totals in exact decimals.
CREATE TABLE charges (
    role   TEXT    NOT NULL,
    meter  TEXT    NOT NULL,
    at     INTEGER NOT NULL, -- rises strictly within a role's meter
    effect TEXT    NOT NULL,
    total  TEXT    NOT NULL,
    PRIMARY KEY (role, meter, at)
);
CREATE INDEX charges_of_effect ON charges (effect);

CREATE TABLE people (
    name  TEXT PRIMARY KEY,
    role  TEXT NOT NULL,
    token TEXT NOT NULL UNIQUE -- its SHA-256
);

CREATE TABLE credentials (
    name   TEXT PRIMARY KEY,
    secret BLOB    NOT NULL,
    set_at INTEGER NOT NULL
);

-- The operator's file in force, encrypted.
CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value BLOB NOT NULL
);

-- The accepted definition of each upstream operation, and the version last recorded in the ledger.
CREATE TABLE operations (
    name     TEXT PRIMARY KEY,
    accepted TEXT NOT NULL,
    recorded TEXT NOT NULL
);

-- What calls hold: a record's lock, one of a connector's turns, or a share of its rate.
CREATE TABLE holds (
    name   TEXT    NOT NULL,
    effect TEXT    NOT NULL,
    kind   TEXT    NOT NULL,
    until  INTEGER NOT NULL
);
CREATE INDEX holds_by_name ON holds (name, until);
CREATE INDEX holds_of_effect ON holds (effect);

-- Tasks that a backend's key or a timetable may issue in a person's name.
CREATE TABLE standing (
    name  TEXT PRIMARY KEY,
    token TEXT UNIQUE,      -- a key's SHA-256
    due   INTEGER NOT NULL, -- a schedule's next time
    terms BLOB    NOT NULL  -- encrypted
);
