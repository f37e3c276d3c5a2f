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

-- Set if the change is routine: the subject's latest change that was not, or 0.
ALTER TABLE changes ADD COLUMN routine_after INTEGER;
CREATE INDEX changes_urgent ON changes (coalesce(routine_after, change))
    WHERE coalesce(routine_after, change) > 0;

-- On a terminal: routine facts that are later than their subject's row. It is only ever added to
-- at its end, and has no index, since either would cost a page for each fact.
CREATE TABLE fact_log (
    id INTEGER PRIMARY KEY,
    key BLOB NOT NULL,
    data BLOB NOT NULL
);

-- On a hub: the facts of each routine change.
CREATE TABLE fact_feed (
    change INTEGER PRIMARY KEY,
    key BLOB NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX fact_feed_by_subject ON fact_feed (key);

-- On a hub: when each terminal was last lent a visitor's template, by the hub's running time.
CREATE TABLE loans (
    terminal TEXT NOT NULL,
    key BLOB NOT NULL,
    at_ms INTEGER NOT NULL,
    UNIQUE (terminal, key)
);
CREATE INDEX loans_by_age ON loans (terminal, at_ms);
