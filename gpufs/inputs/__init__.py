"""Validation at the edge: everything below this package trusts what it returns."""
