-- +goose Up
-- How far each reader of the Merkle log has come.
CREATE TABLE cursors (
    name     TEXT PRIMARY KEY,
    position INTEGER NOT NULL,
    until    INTEGER NOT NULL DEFAULT 0 -- no other node takes its turn before this
);

-- The receivers that the operator's file names.
CREATE TABLE receivers (
    id       TEXT PRIMARY KEY,
    since    INTEGER NOT NULL,           -- it hears of nothing earlier
    until    INTEGER NOT NULL DEFAULT 0, -- a node is sending to it, or it rests after a failure
    failures INTEGER NOT NULL DEFAULT 0, -- in a row
    problem  TEXT    NOT NULL DEFAULT '',
    dropped  INTEGER NOT NULL DEFAULT 0  -- when a message was last given up
);

-- What each receiver is owed. A row holds names only; its message is made from the tree as it is sent.
CREATE TABLE outbox (
    receiver TEXT    NOT NULL,
    tree     TEXT    NOT NULL,
    seq      INTEGER NOT NULL,           -- the entry to tell of, or 0 to watch the tree's grant for expiry
    round    INTEGER NOT NULL DEFAULT 0, -- the messages sent about a request, or the last expiry warned of
    due      INTEGER NOT NULL,
    tries    INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (receiver, tree, seq)
);
CREATE INDEX outbox_due ON outbox (receiver, due, seq);
CREATE INDEX outbox_failing ON outbox (receiver) WHERE tries > 0;
