"""A terminal's half of the sync protocol."""
