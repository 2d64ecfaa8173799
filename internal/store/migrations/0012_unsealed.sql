-- +goose Up
-- An index that depends on head is written by every transaction. One that depends on this is written once a checkpoint.
ALTER TABLE trees ADD COLUMN unsealed BOOLEAN NOT NULL DEFAULT FALSE; -- sealed < head
UPDATE trees SET unsealed = TRUE WHERE sealed < head;
DROP INDEX trees_unsealed;
CREATE INDEX trees_unsealed ON trees (id) WHERE unsealed;
