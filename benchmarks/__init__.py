"""Benchmarks. Run them from the checkout's root, with `python -m benchmarks`."""
