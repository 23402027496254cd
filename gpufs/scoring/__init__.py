"""Judging subsets of features by a model that is fitted on training rows and tested on the rest."""
