"""Splitting the samples into folds, and sharing the folds among workers."""
