"""Quadratic programming feature selection.

Minimise ½(1−θ)·aᵀQa − θ·sᵀa over weights a ≥ 0 that sum to one, where Q is the features'
redundancy and s their relevance (Rodriguez-Lujan et al. 2010; Prasad, Biswas and Singla 2013).
"""
