-- +goose Up
ALTER TABLE people ADD COLUMN disabled BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE trees ADD COLUMN unheard BOOLEAN NOT NULL DEFAULT FALSE; -- it has notices

-- The connectors that each tree's grant names, and the people who answer for it.
CREATE TABLE reach (
    name  TEXT    NOT NULL, -- a connector, or @ and a person
    tree  TEXT    NOT NULL,
    until INTEGER NOT NULL, -- 0 while it is live; for a failed run, when a resumed one would need renewal anyway
    PRIMARY KEY (name, until, tree)
);
CREATE INDEX reach_of_tree ON reach (tree);

-- The events that a tree must take in before it decides anything more.
CREATE TABLE notices (
    tree   TEXT    NOT NULL,
    seq    INTEGER NOT NULL, -- the entry of the home's tree that recorded it
    notice TEXT    NOT NULL,
    PRIMARY KEY (tree, seq)
);
