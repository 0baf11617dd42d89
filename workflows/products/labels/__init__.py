"""Finds aspects and user categories for catalogues that have none."""
