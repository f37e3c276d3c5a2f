-- What format 2 adds to schema.sql.

-- The last hour's attempts, with their ink.
CREATE TABLE recent (
    id INTEGER PRIMARY KEY,
    key BLOB NOT NULL,
    subject_key BLOB NOT NULL,
    data BLOB NOT NULL
);

-- On a hub: set once evidence has been kept past the hub's period.
ALTER TABLE audit ADD COLUMN kept_until_ms INTEGER;
DROP INDEX audit_by_age;
CREATE INDEX audit_by_age ON audit (received_at_ms)
    WHERE received_at_ms IS NOT NULL AND kept_until_ms IS NULL;
CREATE INDEX audit_kept ON audit (kept_until_ms) WHERE kept_until_ms IS NOT NULL;

-- The subjects whose evidence an audit entry says was exported, deleted or archived.
CREATE TABLE mentions (
    subject_key BLOB NOT NULL,
    audit_id INTEGER NOT NULL,
    UNIQUE (subject_key, audit_id)
);
CREATE INDEX mentions_by_entry ON mentions (audit_id);
