-- +goose Up
ALTER TABLE runs ADD COLUMN terms TEXT;                      -- with key: a keyed digest of the task and its inputs
ALTER TABLE runs ADD COLUMN via_id TEXT NOT NULL DEFAULT ''; -- the id of the key or schedule that via names
