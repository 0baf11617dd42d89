"""Aspects and user categories for catalogues that have none."""
