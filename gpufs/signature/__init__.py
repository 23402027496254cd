"""A fitted linear rule that finds its features by name, and its file."""
