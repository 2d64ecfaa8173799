-- +goose Up
-- How far into the Merkle log each projection has read.
CREATE TABLE projections (
    name     TEXT PRIMARY KEY,
    position INTEGER NOT NULL,
    until    INTEGER NOT NULL DEFAULT 0 -- a node is delivering the next page, and no other may before this
);
INSERT INTO projections (name, position) SELECT 'stats', position FROM tallied;
INSERT INTO projections (name, position) SELECT name, position FROM projected;
INSERT INTO projections (name, position, until) SELECT name, position, until FROM cursors;
DROP TABLE tallied;
DROP TABLE projected;
DROP TABLE cursors;

-- Each call that the gate has decided. A projection of entries, so it holds no values and outlives erasure.
CREATE TABLE effects (
    id     TEXT PRIMARY KEY,
    tree   TEXT    NOT NULL,
    run    TEXT    NOT NULL,
    op     TEXT    NOT NULL,
    state  TEXT    NOT NULL,
    issuer TEXT    NOT NULL,
    at     INTEGER NOT NULL, -- the time of its first entry
    entry  INTEGER NOT NULL  -- that entry's number
);
CREATE INDEX effects_of_op ON effects (op, at);
CREATE INDEX effects_of_issuer ON effects (issuer, at);
CREATE INDEX effects_in_doubt ON effects (at) WHERE state = 'in_doubt';

-- A projection reads no table but its own, so these keep what they need to know of each run.
ALTER TABLE invocations ADD COLUMN issuer TEXT NOT NULL DEFAULT '';
ALTER TABLE invocations ADD COLUMN erased BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE invocations SET issuer = coalesce((SELECT issuer FROM runs WHERE runs.tree = invocations.tree), ''),
    erased = EXISTS (SELECT 1 FROM trees WHERE trees.id = invocations.tree AND trees.key IS NULL);
CREATE INDEX invocations_of_tree ON invocations (tree);

ALTER TABLE drill_sources ADD COLUMN issuer TEXT NOT NULL DEFAULT '';
UPDATE drill_sources SET issuer = coalesce((SELECT issuer FROM runs WHERE runs.tree = drill_sources.tree), '');
