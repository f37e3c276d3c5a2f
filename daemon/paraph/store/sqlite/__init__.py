"""What only SQLite needs: its connection, schema, disk reserve, backups and repair."""
