"""How alike features are to each other (Q) and to the target (s)."""
