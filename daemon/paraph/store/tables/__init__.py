"""One class for each table, in SQL that SQLite and PostgreSQL share."""
