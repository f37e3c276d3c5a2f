"""A browser's way to the terminal: a process of its own, with no more authority than any teller."""
