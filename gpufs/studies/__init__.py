"""A whole study: its data, a selection, its nested evaluation, and the verdict on it."""
