-- A tag is a keyed digest of what a row confers. Only the master key can make one, so the server fills these in.

-- +goose Up
ALTER TABLE trees ADD COLUMN tag TEXT NOT NULL DEFAULT '';    -- of id, head and hash, and so of every entry
ALTER TABLE runs ADD COLUMN tag TEXT NOT NULL DEFAULT '';     -- of who issued it, and under which key
ALTER TABLE sessions ADD COLUMN tag TEXT NOT NULL DEFAULT ''; -- of the whole row

-- The tags of the rows whose changes the home's tree records: people, keys, schedules, settings and operations.
CREATE TABLE tags (
    id  TEXT PRIMARY KEY, -- the row's table, a slash and its name
    tag TEXT NOT NULL     -- the number of the entry that recorded the row, a dot and the digest
);
