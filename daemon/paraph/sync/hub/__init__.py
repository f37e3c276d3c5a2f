"""The hub's half of the sync protocol."""
