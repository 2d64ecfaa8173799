-- +goose Up
-- Tokens that a provider issued for one tree.
CREATE TABLE loans (
    id        TEXT PRIMARY KEY,
    tree      TEXT    NOT NULL,
    connector TEXT    NOT NULL,
    slot      TEXT,             -- a keyed digest of its login and scopes; NULL once recalled
    digest    TEXT    NOT NULL, -- a keyed digest of its newest token
    issued_at INTEGER NOT NULL, -- when that token was issued, and when the last of its tokens ends
    until     INTEGER NOT NULL,
    record    BLOB    NOT NULL, -- encrypted
    UNIQUE (tree, slot)
);
CREATE INDEX loans_by_digest ON loans (digest);
CREATE INDEX loans_newest ON loans (issued_at);

-- Who is asking a provider for a token, so that no two nodes ask at once.
CREATE TABLE turns (
    name   TEXT PRIMARY KEY,
    holder TEXT    NOT NULL,
    until  INTEGER NOT NULL
);

-- The security event tokens that were accepted, for as long as one could be sent again.
CREATE TABLE security_events (
    id    TEXT PRIMARY KEY, -- a digest of the connector, the issuer and the jti
    until INTEGER NOT NULL
);
CREATE INDEX security_events_old ON security_events (until);
