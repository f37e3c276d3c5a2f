"""Setting up, joining, checking, restoring and retiring a terminal."""
