"""Judging a selection: its error on new samples, and whether new samples would repeat it."""
