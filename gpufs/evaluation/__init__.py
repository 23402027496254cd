"""Judging a selector by fitting it again in many splits of the samples."""
