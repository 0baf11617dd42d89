"""Writes product descriptions with a KOBE bundle."""
