"""Statistics of what was found: intervals, tests, effect sizes and curves."""
