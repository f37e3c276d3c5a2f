"""What a terminal or hub keeps on disk."""
