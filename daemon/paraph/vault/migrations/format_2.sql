-- What format 2 adds to schema.sql.

-- The last hour's attempts, with their ink.
CREATE TABLE recent (
    id INTEGER PRIMARY KEY,
    key BLOB NOT NULL,
    subject_key BLOB NOT NULL,
    data BLOB NOT NULL
);
