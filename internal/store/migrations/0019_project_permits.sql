-- +goose Up
-- The permits that a person keeps for their later runs of one task in one folder. Each row has a tag.
CREATE TABLE project_permits (
    name    TEXT PRIMARY KEY,
    project TEXT NOT NULL, -- a keyed digest of the person, the task file and the folders
    terms   BLOB NOT NULL  -- encrypted
);
CREATE INDEX project_permits_by_project ON project_permits (project);
