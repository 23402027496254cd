"""Minimum redundancy, maximum relevance (Peng, Long and Ding 2005)."""
