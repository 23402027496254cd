"""Selectors that pick one feature at a time."""
