"""Finds out what a Ray cluster has: its nodes, and the GPUs that new work can get."""
