-- +goose Up
-- The trees whose keys have been destroyed, and whose payloads and chunks are still being deleted.
CREATE TABLE erasures (tree TEXT PRIMARY KEY);
