"""Keeps a description to what its product supports, and to what may be published."""
