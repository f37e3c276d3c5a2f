"""Setting up, checking and restoring a hub."""
