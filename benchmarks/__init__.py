"""Benchmarks of time and memory. Run each module with `python -m benchmarks.NAME` on an otherwise idle machine."""
