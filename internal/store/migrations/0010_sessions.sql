-- +goose Up
-- The console's one-time links, and the sessions that they open.
CREATE TABLE sessions (
    secret TEXT PRIMARY KEY, -- its SHA-256
    kind   TEXT    NOT NULL, -- link or session
    person TEXT    NOT NULL,
    token  TEXT    NOT NULL, -- the person's own, hashed, when this was made: it ends with that token
    until  INTEGER NOT NULL
);
CREATE INDEX sessions_of_person ON sessions (person);
