"""Models compared on held-out rows, and the report of that."""
