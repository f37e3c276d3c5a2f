"""Setting up, checking, restoring and retiring a terminal."""
