"""Writing the incremental update that a terminal seals. It takes nothing in it from a caller."""
