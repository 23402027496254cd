"""The pages, which only render the plain values that they are given."""
