"""Looking after a running terminal or hub: logs, metrics, checks and keys."""
